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
#include "e2e/harness/fault_proxy/fault_proxy.h"
#include "e2e/harness/stage.h"

// Waits until the condition holds, and ends the test if it never does.
#define EVENTUALLY(...)                                                                       \
  do {                                                                                        \
    if (!::rayferry::scenarios::eventually([&] { return static_cast<bool>(__VA_ARGS__); })) { \
      FAIL("never came true: " #__VA_ARGS__);                                                 \
    }                                                                                         \
  } while (false)

// A test runs on any three clusters with Kueue and KubeRay, unless its suite says otherwise:
//   TEST_SUITE("any-controller") also runs against a rayferry that is installed there already
//   TEST_SUITE("local")          needs the fleet's processes, a fault proxy, or a job that obeys annotations
//   TEST_SUITE("upstream-crds")  is local, and needs CRD_DIR
//   TEST_SUITE("real-kueue")     is local, and needs KUEUE_BIN
//   TEST_SUITE("real-ray")       is local, and needs RAY_BIN
//   TEST_SUITE("released")       is local, and needs RELEASED_BIN
namespace rayferry::scenarios {

using fleet::Cluster;

// Skips a test when the real KubeRay is used: TEST_CASE("..." * needs_fake_kuberay()).
inline doctest::skip needs_fake_kuberay() { return doctest::skip(!fleet::env("KUBERAY_BIN").empty()); }

// Every cluster has this LocalQueue. On the manager it leads to rayferry's admission check.
inline constexpr const char* kQueue = "queue";
// The manager also has this LocalQueue, which leads to no admission check.
inline constexpr const char* kLocalQueue = "local";
// This is the controllerName of the admission checks that rayferry serves in its default mode.
inline constexpr const char* kDispatcher = "rayferry.io/dispatcher";

// How a scenario differs from the usual one. That has two workers and runs rayferry as it is shipped: in the
// default mode, with ranked placement, an elected leader, the chart's rights and those that `join` grants.
struct Setup {
  // These describe the ClusterQueues. The harness fills in their names, their flavor and the manager's check.
  fakes::QueueSpec manager, local, w1, w2;
  Json node_labels;  // The ResourceFlavor has these.
  // The MultiKueueConfig lists these workers. Each gets a MultiKueueCluster of the same name, and a Secret.
  std::vector<std::string> workers = {"w1", "w2"};
  // The controller reaches these clusters, which may include the manager, through a fault proxy.
  std::vector<std::string> proxied;
  // These clusters are started for this scenario alone. One that is named like a shared cluster replaces it.
  std::vector<fleet::ClusterOptions> own_clusters;
  // If this is empty, the check has the controllerName that goes with the controller's mode.
  std::string check_controller;
  // This adds the rights of `rbac.copySecrets` on the manager, and of `join --with secrets` on the workers.
  bool grants_secrets = false;
  RunOptions run;
  bool start = true;  // If this is false, the test calls `Scenario::start` itself.
};

// All that one test needs: a namespace on every cluster, queues, an admission check and a controller. Objects
// that the test makes through the clusters below are removed with the scenario. If the test has failed, the
// objects and logs are printed first.
class Scenario {
 public:
  explicit Scenario(Setup setup = {});
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;

  // This names the namespace, the flavor, the ClusterQueues, the AdmissionCheck and the MultiKueueConfig.
  const std::string id;

 private:
  // This is a member of its own, so that it also cleans up when the scenario's constructor throws.
  struct Resources {
    Resources(const std::string& ns, const Setup& setup);
    ~Resources();
    void report();
    void clear_away();

    std::size_t own_cluster_count;
    std::map<std::string, Cluster> clusters;
    std::map<std::string, proxy::FaultProxy> proxies;
    std::list<Controller> controllers;
  } resources_;
  bool grants_secrets_;

 public:
  const Cluster &manager, &w1, &w2;
  Controller& rayferry;

  const Cluster& cluster(const std::string& name) const { return resources_.clusters.at(name); }
  proxy::FaultProxy& proxy(const Cluster& cluster) { return resources_.proxies.at(cluster.name()); }
  // Lets a test stop an API server or restart Kueue. The harness undoes that afterwards.
  fleet::LocalCluster& local(const Cluster& cluster) const;

  // Starts the controller, and waits until the check says that all workers are active.
  void start();
  // Kills the controller and frees its Lease, so that the next one need not wait for the Lease to expire.
  void crash() const;
  // Returns another controller, which has not been started yet.
  Controller& add_controller(RunOptions options);
  void require_no_crash();
  // Runs `rayferry ARGS` as the manager's admin.
  fleet::Outcome cli(std::vector<std::string> args) const;

  // Returns the account that a controller with these options has on that manager.
  const Account& manager_account(const Cluster& cluster, const RunOptions& options = {}) const;
  // Writes a kubeconfig in which that account reaches that manager at `server`, and returns the file.
  std::string manager_kubeconfig(const Cluster& cluster, const std::string& server,
                                 const RunOptions& options = {}) const;
  const Account& worker_account(const Cluster& worker) const;
  // Returns the kubeconfig that `connect` stores. It leads through the worker's fault proxy, if there is one.
  Json worker_kubeconfig(const Cluster& worker) const;
  // Gives the worker a MultiKueueCluster and a Secret, and leaves the MultiKueueConfig alone.
  void connect(const Cluster& worker);
  // Creates or replaces the worker's Secret.
  void set_kubeconfig(const Cluster& worker, const Json& kubeconfig) const;
  kube::Key secret_key(const Cluster& worker) const;
  // Replaces the list in the MultiKueueConfig.
  void set_workers(const std::vector<std::string>& names) const;

  // Returns a job to dispatch. It is managed by MultiKueue, and in kQueue unless `spec` says otherwise.
  Json job(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;
  // Returns a job that runs where it is created. It is in kLocalQueue unless `spec` says otherwise.
  Json local_job(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;
  Json submit(fakes::JobSpec spec = {}, const kube::Resource& kind = adapter::kRayJobs) const;

  // Reads the job's Workload on the manager. It is null if there is none.
  Json workload(const Json& job) const;
  // Reads the entry for rayferry's check in that Workload's status.
  Json check(const Json& job) const;
  // Reads the copy of that Workload on a worker, even if the original has gone. It is null if there is none.
  Json workload_copy(const Cluster& worker, const Json& job) const;
  // Waits until the check is Ready and the job has a copy, and returns the worker.
  const Cluster& placed(const Json& job) const;

  // Returns every start of a program in this scenario. This needs a local fleet.
  std::vector<fleet::Run> runs() const;
  // Returns the cluster of each start of the job, in order: "w1 w2" if it started on w1 and then on w2.
  std::string starts(const Json& job) const;

  // Returns once the controller has acted on a Workload that is newer than all present ones. To show that
  // something has never happened, a test calls this and then looks at the history.
  void settle() const;
  // Returns every change so far to the Workloads or jobs of that kind in the scenario's namespace.
  std::vector<Change> history(const Cluster& cluster, const kube::Resource& kind) const;
  bool ever_had(const Cluster& cluster, const kube::Resource& kind) const;

 private:
  void make_queues(const Setup& setup);
  std::string address_of(const Cluster& cluster) const;

  mutable std::map<std::string, std::string> workload_names_;  // The key is the job's UID.
};

// Returns the request that frees the controller's Lease, as its expiry would.
kube::Request free_lease();
// Reads the object of the same kind and name on that cluster. It is null if there is none.
Json on(const Cluster& cluster, const Json& object);
// Ends the job's program on that cluster. The outcome is "succeed", "fail" or "stop".
void finish(const Cluster& cluster, const Json& job, const std::string& outcome = "succeed");
// Returns the first Event about the object with that reason, or null if there is none.
Json event(const Cluster& cluster, const Json& object, std::string_view reason);
// Returns the full path of a file in the source tree.
std::string source_file(const std::string& path);

// Returns whether the condition came to hold. Throws as soon as a controller or an operator has crashed.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
// Returns whether an assertion of the present test has failed.
bool test_has_failed();

}  // namespace rayferry::scenarios
