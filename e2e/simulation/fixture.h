#pragma once

#include <doctest/doctest.h>

#include "base/text.h"
#include "dispatcher/model/record.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/simulation/invariant_checker.h"
#include "kueue/names.h"

namespace rayferry::simulation {

// This is just longer than the 15 minutes after which a job that asks for a retry gives its worker up.
inline constexpr Duration kPastFailover = 16min;

// A Fixture is a world with an invariant checker, one rayferry, and one job that a test follows.
struct Fixture : World {
  explicit Fixture(Layout layout = {}) : World(std::move(layout)) { start(); }

  // Submits the job, and returns once the manager shows it running.
  void run(const Json& job) {
    submitted = submit_as(job);
    await([&] { return !executions.empty() && fakes::is_active(original()); });
    clock.advance(1s);
  }
  void await(const std::function<bool()>& condition, Duration limit = 5min) {
    REQUIRE(clock.run_until(condition, limit));
  }

  Json original() const { return manager().get(resource_of(submitted), kube::key(submitted)); }
  Json copy(const std::string& worker = "w1") const {
    return cluster(worker).get(resource_of(submitted), kube::key(submitted));
  }
  Json own_workload(const std::string& on = kManager) const { return workload(submitted, on); }
  bool holds_quota() const {
    return kube::is_true(own_workload(), "QuotaReserved") && !kube::is_true(own_workload(), "Finished");
  }
  // Returns the reason that the Workload has finished with, which is "Succeeded" or "Failed".
  std::string result() const { return kube::condition(own_workload(), "Finished")["reason"].str(); }
  // Returns the cluster of each execution, separated by spaces.
  std::string starts() const {
    std::vector<std::string> clusters;
    clusters.reserve(executions.size());
    for (const Execution& each : executions) clusters.push_back(each.cluster);
    return join(clusters, " ");
  }

  void annotate(const std::string& on, std::string_view key, const Json& value) {
    REQUIRE(patch(on, submitted, Json().set({"metadata", "annotations", key}, value)).ok());
  }
  void set_stop_policy(const std::string& on, const char* policy) {
    patch(on, cluster(on).get(kueue::kClusterQueues, {"", kQueue}),
          Json().set({"spec", "stopPolicy"}, policy));
  }
  // That cluster's Kueue evicts the job, and a second later would admit it again.
  void evict_on(const std::string& on) {
    set_stop_policy(on, "HoldAndDrain");
    clock.advance(1s);
    set_stop_policy(on, "None");
  }
  void cut_off(const std::string& cluster) {
    processes.front().network.set_faults(cluster, {.partition = memory::Partition::kRefused});
    processes.front().network.cut(cluster);
  }
  void reconnect(const std::string& cluster) { processes.front().network.set_faults(cluster, {}); }
  // Makes the worker's entry lead to that cluster.
  void point(const std::string& worker, const std::string& host) {
    manager().put(kube::kSecrets, fakes::kubeconfig_secret({"kueue-system", worker}, kubeconfig_for(host)));
  }
  void annotate_entry(const std::string& worker, std::string_view key, const Json& value) {
    patch(kManager, manager().get(kueue::kMultiKueueClusters, {"", worker}),
          Json().set({"metadata", "annotations", key}, value));
  }
  std::string record() const { return kube::annotation(original(), dispatcher::kAttempt); }
  // Returns why the job is held as stuck, if it is.
  std::string stuck_for() const {
    const Json workload = own_workload();
    const bool is_stuck = kube::annotation(workload, dispatcher::kStuckAnnotation) == "true";
    return is_stuck ? kube::annotation(workload, dispatcher::kHeld) : "";
  }
  std::string check_message() const {
    return own_workload()["status"]["admissionChecks"].item(0)["message"].str();
  }
  // Returns why the job's Workload was deactivated.
  std::string rejection() const { return kube::condition(own_workload(), "Evicted")["message"].str(); }
  // The worker refuses to create the objects for which the test holds, for as long as the result lives.
  Handle refuse_on(const std::string& worker, std::function<bool(const memory::Change&)> test) {
    return cluster(worker).admit([test = std::move(test)](memory::Change& change) {
      const bool refused = !change.before && test(change);
      return refused ? std::optional(kube::Reply{403, Json().set("message", "denied"), "denied"})
                     : std::nullopt;
    });
  }
  void stop_rayferry() { crash(processes.front()); }

  InvariantChecker checker{*this};
  Json submitted;
};

// Returns a job of that kind with these annotations.
inline Json annotated(const kube::Resource& kind, std::vector<Json::Member> annotations) {
  return fakes::job_of_kind(kind, {.annotations = Json::object(std::move(annotations))});
}

// Returns a batch Job that Kueue may admit with as few as `least` of its pods.
inline Json partial_job(fakes::JobSpec spec, int pods, int least) {
  spec.annotations.set(kueue::kMinParallelism, std::to_string(least));
  return fakes::job_of_kind(kube::kBatchJobs, spec)
      .set({"spec", "parallelism"}, pods)
      .set({"spec", "completions"}, pods);
}

// Returns the job with the ConfigMap "code" and the Secret "token" as its volumes.
inline Json using_code(Json job) {
  return fakes::edit_templates(std::move(job), [](auto&&, auto&&, Json& pod) {
    pod.set({"spec", "volumes"}, R"([{"name": "code", "configMap": {"name": "code"}},
                                     {"name": "token", "secret": {"secretName": "token"}}])"_json);
  });
}

// Returns the first or second of those, labelled for copying.
inline Json to_copy(const kube::Resource& resource, const std::string& data = "ours0000") {
  return fakes::object(resource, {"default", resource == kube::kSecrets ? "token" : "code"})
      .set({"metadata", "labels", dispatcher::kCopyLabel}, "true")
      .set({"data", "a"}, data);
}

}  // namespace rayferry::simulation
