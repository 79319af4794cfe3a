#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adapter/ray/resources.h"
#include "e2e/fakes/kueue.h"
#include "e2e/simulation/process.h"
#include "testing/virtual_clock.h"

namespace rayferry::simulation {

inline const std::string kManager = "manager";
// This is the name of every LocalQueue and ClusterQueue that takes dispatched jobs, and of the AdmissionCheck
// and its MultiKueueConfig.
inline const std::string kQueue = "queue";

// A worker's MultiKueueCluster has the label "name", for selectors to match.
struct Worker {
  std::string name;
  fakes::QueueSpec queue{.cpu = "2"};
  // These go on the MultiKueueCluster. If they name a manager-queue, `queue` is created on the manager under
  // that name.
  Json annotations;
  bool obeys_preemption_gates = false;
};

struct Layout {
  std::uint64_t seed = 1;
  dispatcher::Options options;
  fakes::QueueSpec queue;  // This is the manager's queue, to which the AdmissionCheck is added.
  std::vector<Worker> workers = {{"w1"}, {"w2"}};
  // The clusters serve these job kinds. RayJobs and RayServices need RayClusters.
  std::vector<kube::Resource> kinds = fakes::job_kinds();
  // These hold for every cluster, but for `kinds`. Kueue has waitForPodsReady on by default.
  fakes::KueueOptions kueue{.pods_ready_timeout = 30min};
  // This receives a line for each commit, request, fault, start, stop and log message.
  std::function<void(const std::string& line)> trace;
};

std::string kubeconfig_for(const std::string& host);

// An Execution is one run of a job's program, as the operator of that cluster reports it.
struct Execution {
  std::string cluster;
  Json job;  // This is the job copy as it was at the start.
  bool stopped = false;
};

// A World is a manager and its workers in memory, each with a fake Kueue and fake operators, on a virtual
// clock. Jobs go in the namespace "default". No rayferry runs until `start` is called.
class World {
 public:
  explicit World(Layout layout = {});
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Starts a rayferry. Unless an identity is given, it is "rayferry-1", "rayferry-2" and so on.
  Process& start(dispatcher::ControllerOptions options = {});
  // This must not be called from one of that process's callbacks.
  void crash(const Process& process);

  // Creates a job on the manager, in the queue and handed to a dispatcher, and returns it as stored.
  Json submit(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs);
  // Does the same for a job that the caller has built, for example with `fakes::job_of_kind`.
  Json submit_as(Json job);
  // Applies a merge patch. A patch with the member "status" goes to that subresource.
  kube::Reply patch(const std::string& cluster, const Json& object, const Json& patch);
  // Puts objects of the manager back as they were, past every webhook, as a restore of etcd does.
  void restore(const std::vector<Json>& objects);
  kube::Reply remove(const std::string& cluster, const Json& object);

  memory::ApiServer& manager() const { return cluster(kManager); }
  memory::ApiServer& cluster(const std::string& name) const;
  // The manager comes first. A worker that is the manager itself is not listed again.
  const std::vector<memory::ApiServer*>& clusters() const { return clusters_; }
  Json job(const std::string& name = "job", const std::string& on = kManager,
           const kube::Resource& kind = adapter::kRayJobs) const;
  // Returns the Workload of the manager's job, or its copy on that worker. Of an elastic job's slices, it
  // returns the one that the job runs or waits under.
  Json workload(const Json& job, const std::string& on = kManager) const;
  // Returns the object that sets the size of a job copy. That is its RayCluster if it has one, and else the
  // copy.
  Json sized_object(const std::string& on, const Json& copy) const;
  // Changes the size of an elastic job, as a user or Ray's autoscaler does.
  kube::Reply scale(const std::string& on, const Json& object, std::int64_t count);
  const kube::Resource& resource_of(const Json& object) const;

  // Adds a line to the trace.
  void trace(std::string_view line) const;

  const Layout layout;
  VirtualClock clock;
  memory::Fabric fabric{clock};
  std::vector<Execution> executions;
  memory::Subscribers<const Execution&> on_execution;  // It fires after each start and each stop.
  memory::Subscribers<Process&> on_process;            // It fires when a process has started.
  memory::Network kueue_links{fabric, "kueue"};        // These link each Kueue to its own cluster.
  std::list<Process> processes;

 private:
  // These are the fake Kueue, its webhooks and the fake operators of one cluster.
  struct FakeControllers;
  void add_cluster(const std::string& name);
  void add_worker(const Worker& worker);

  memory::Network operator_links_{fabric, "operator"};
  std::vector<memory::ApiServer*> clusters_;
  std::vector<std::unique_ptr<FakeControllers>> controllers_;
  int started_ = 0;
  bool restoring_ = false;
};

}  // namespace rayferry::simulation
