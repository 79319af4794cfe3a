#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adapter/ray/resources.h"
#include "e2e/fakes/objects.h"
#include "e2e/simulation/process.h"
#include "testing/virtual_clock.h"

namespace rayferry::simulation {

inline const std::string kManager = "manager";
// The name of every LocalQueue and ClusterQueue that takes dispatched jobs, and of the check and its config.
inline const std::string kQueue = "queue";

// Its MultiKueueCluster has the label "name".
struct Worker {
  std::string name;
  fakes::QueueSpec queue{.cpu = "2"};
  // Of its MultiKueueCluster. With a manager-queue, `queue` is made on the manager under that name.
  Json annotations;
};

struct Layout {
  std::uint64_t seed = 1;
  dispatcher::Options options;
  fakes::QueueSpec queue;  // The manager's. The check is added to it.
  std::vector<Worker> workers = {{"w1"}, {"w2"}};
  // The job kinds that the clusters serve. RayJobs and RayServices need RayClusters.
  std::vector<kube::Resource> kinds = fakes::job_kinds();
  // This is waitForPodsReady, on every cluster. Kueue has it on by default.
  Duration pods_ready_timeout = 30min;
  // Gets a line for each commit, request, fault, start, stop and log message.
  std::function<void(const std::string& line)> trace;
};

std::string kubeconfig_for(const std::string& host);

// One execution of a job's program, as the operator of that cluster reports it.
struct Run {
  std::string cluster;
  Json job;  // The copy, as it was at the start.
  bool stopped = false;
};

// A manager and its workers in memory, each with the stand-ins, on a virtual clock. Jobs go in the namespace
// "default". No rayferry runs until `start` is called.
class World {
 public:
  explicit World(Layout layout = {});
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Its identity, unless given, is "rayferry-1", "rayferry-2" and so on.
  Process& start(dispatcher::ControllerOptions options = {});
  // Not from inside one of its callbacks.
  void crash(const Process& process);

  // Creates a job on the manager, in the queue and handed to a dispatcher, and returns it as stored.
  Json submit(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs);
  // Likewise for a job that the caller has made, with `fakes::job_of_kind` for one.
  Json submit_as(Json job);
  // A merge patch, of the status if it has that member.
  kube::Reply patch(const std::string& cluster, const Json& object, const Json& patch);
  // Puts objects of the manager back as they were, past every webhook, as a restore of etcd does.
  void restore(const std::vector<Json>& objects);
  kube::Reply remove(const std::string& cluster, const Json& object);

  memory::ApiServer& manager() const { return cluster(kManager); }
  memory::ApiServer& cluster(const std::string& name) const;
  // The manager first. A worker that is the manager itself is not among them.
  const std::vector<memory::ApiServer*>& clusters() const { return clusters_; }
  Json job(const std::string& name = "job", const std::string& on = kManager,
           const kube::Resource& kind = adapter::kRayJobs) const;
  // The Workload of that job of the manager, or its copy.
  Json workload(const Json& job, const std::string& on = kManager) const;
  const kube::Resource& resource_of(const Json& object) const;

  // Adds a line to the trace.
  void note(std::string_view line) const;

  const Layout layout;
  VirtualClock clock;
  memory::Fabric fabric{clock};
  std::vector<Run> runs;
  memory::Subscribers<const Run&> on_run;        // After each start and each stop.
  memory::Subscribers<Process&> on_process;      // One has started.
  memory::Network kueue_links{fabric, "kueue"};  // From each Kueue to its own cluster.
  std::list<Process> processes;

 private:
  struct Site;
  void add_site(const std::string& name);
  void add_worker(const Worker& worker);

  memory::Network operator_links_{fabric, "operator"};
  std::vector<memory::ApiServer*> clusters_;
  std::vector<std::unique_ptr<Site>> sites_;
  int started_ = 0;
  bool restoring_ = false;
};

}  // namespace rayferry::simulation
