#pragma once

#include <doctest/doctest.h>

#include <list>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "e2e/harness/controller.h"
#include "e2e/harness/relay/relay.h"
#include "e2e/harness/stage.h"

// Ends the test unless the condition comes to hold.
#define EVENTUALLY(...)                                                                       \
  do {                                                                                        \
    if (!::rayferry::scenarios::eventually([&] { return static_cast<bool>(__VA_ARGS__); })) { \
      FAIL("never came true: " #__VA_ARGS__);                                                 \
    }                                                                                         \
  } while (false)

// A test runs on any three clusters with Kueue and KubeRay, unless its suite asks for more, or for less:
//   TEST_SUITE("any-controller") also runs against a rayferry that is installed there already
//   TEST_SUITE("local")          needs the fleet's processes, the relay, or a job that runs as it is told
//   TEST_SUITE("upstream-crds")  is local, and needs CRD_DIR
//   TEST_SUITE("real-kueue")     is local, and needs KUEUE_BIN
//   TEST_SUITE("real-ray")       is local, and needs RAY_BIN
//   TEST_SUITE("released")       is local, and needs RELEASED_BIN
namespace rayferry::scenarios {

using fleet::Cluster;

// For a test that needs what only the stand-in for KubeRay does: TEST_CASE("..." * needs_stand_in()).
inline doctest::skip needs_stand_in() { return doctest::skip(!fleet::env("KUBERAY_BIN").empty()); }

// The LocalQueue on every cluster. On the manager it leads to our check.
inline constexpr const char* kQueue = "queue";
// The manager's other LocalQueue, which has no check.
inline constexpr const char* kLocalQueue = "local";

// How a scenario differs from the usual one.
struct Setup {
  // The ClusterQueues, whose name and flavor are filled in. Our check is added to the manager's.
  fakes::QueueSpec manager, local, w1, w2;
  Json node_labels;  // Of the flavor.
  // In the MultiKueueConfig. Each gets a MultiKueueCluster of the same name, and a Secret.
  std::vector<std::string> workers = {"w1", "w2"};
  // The clusters, the manager too if named, that the controller reaches through a relay.
  std::vector<std::string> relayed;
  // Started for this scenario alone, which takes seconds. One named like a shared cluster takes its place.
  std::vector<fleet::ClusterOptions> own_clusters;
  // The check's controllerName. Empty: Kueue's if rayferry replaces MultiKueue, else rayferry's.
  std::string check_controller;
  RunOptions run;
  bool start = true;  // Whether to call `Scenario::start`.
};

// Everything of one test: a namespace on every cluster, queues, a check, and a controller. What the test
// makes through the clusters below goes with it. If the test has failed, the objects and logs are printed
// first.
class Scenario {
 public:
  explicit Scenario(Setup setup = {});
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;

  // Names the namespace, the flavor, the ClusterQueues, the AdmissionCheck and the MultiKueueConfig.
  const std::string id;

 private:
  // Apart, so that it is also undone when the constructor throws.
  struct Tenancy {
    Tenancy(const std::string& ns, const Setup& setup);
    ~Tenancy();
    void report();
    void clear_away();

    std::size_t own_cluster_count;
    std::map<std::string, Cluster> clusters;
    std::map<std::string, relay::Relay> relays;
    std::list<Controller> controllers;
  } tenancy_;

 public:
  const Cluster &manager, &w1, &w2;
  Controller& rayferry;

  const Cluster& cluster(const std::string& name) const { return tenancy_.clusters.at(name); }
  relay::Relay& relay(const Cluster& cluster) { return tenancy_.relays.at(cluster.name()); }
  // To stop an API server or restart Kueue, which is undone afterwards.
  fleet::LocalCluster& local(const Cluster& cluster) const;

  // Starts the controller, and waits until the check says that all workers are active.
  void start();
  // Another controller, not yet started.
  Controller& add_controller(RunOptions options);
  void require_no_crash();
  // Runs `rayferry ARGS`, with KUBECONFIG naming the manager's admin.
  fleet::Outcome cli(std::vector<std::string> args) const;

  // Gives the cluster a MultiKueueCluster and a Secret, and leaves the config alone.
  void connect(const Cluster& worker);
  // What `connect` puts in the Secret: a ServiceAccount's token, and the relay's address if there is one.
  Json worker_kubeconfig(const Cluster& worker) const;
  // Creates or replaces the worker's Secret.
  void set_kubeconfig(const Cluster& worker, const Json& kubeconfig) const;
  kube::Key secret_key(const Cluster& worker) const;
  // Rewrites the config's list.
  void set_workers(const std::vector<std::string>& names) const;

  // A job to dispatch: in our namespace, managed by MultiKueue, and in kQueue unless `spec` says otherwise.
  Json job(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;
  // A job for the cluster that it is created on: in kLocalQueue unless `spec` says otherwise.
  Json local_job(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;
  Json submit(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;

  // The manager's Workload for a job, as it is now; null if there is none.
  Json workload(const Json& job) const;
  // Our entry in that Workload's status.admissionChecks.
  Json check(const Json& job) const;
  // The copy of that Workload on a worker, even if the original has gone; null if there is none.
  Json workload_copy(const Cluster& worker, const Json& job) const;
  // Waits until the check is Ready and the job has a copy, and returns the worker.
  const Cluster& placed(const Json& job) const;

  // Every start of a program in this scenario. Needs a local fleet.
  std::vector<fleet::Run> runs() const;
  // The cluster of each start of that job, in order and with spaces between: "w1" for a single run there.
  std::string starts(const Json& job) const;

  // To show that something never happened: first `settle`, then look at the history.
  // Returns once the controller has acted on a Workload newer than all present ones, by rejecting it.
  void settle() const;
  // Every change up to now in our namespace, to Workloads or a job kind.
  std::vector<Change> history(const Cluster& cluster, const kube::Resource& kind) const;
  bool ever_had(const Cluster& cluster, const kube::Resource& kind) const;

 private:
  void make_queues(const Setup& setup);

  mutable std::map<std::string, std::string> workload_names_;  // By the job's UID.
};

// The object of the same kind and name on that cluster, as it is now; null if there is none.
Json on(const Cluster& cluster, const Json& object);
// Ends the job's program on that cluster: "succeed", "fail" or "stop".
void finish(const Cluster& cluster, const Json& job, const std::string& outcome = "succeed");
// The first Event about the object with that reason; null if there is none.
Json event(const Cluster& cluster, const Json& object, std::string_view reason);
// A file of the source tree.
std::string source_file(const std::string& path);

// Gives up early, by throwing, if a controller or an operator has crashed.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
// Whether an assertion of the present test has failed.
bool test_has_failed();

}  // namespace rayferry::scenarios
