#pragma once

#include <functional>

#include "e2e/fakes/jobs.h"
#include "e2e/harness/scenario.h"

// Short words for what many scenarios do to a job, and ask about it.
namespace rayferry::scenarios {

inline constexpr const char* kOrigin = "kueue.x-k8s.io/multikueue-origin";
inline constexpr const char* kKeptUntil = "rayferry.io/kept-until";
inline const RunOptions kNoSweep{.flags = {"--gc-interval", "0"}};

// With rayferry's default placement.
Setup ranked(Setup setup = {});

// Takes "rayferry.io/" as read: `wish("clusters", "w1")`.
Json wish(const std::string& key, const std::string& value);
// Likewise, on the manager. A null value removes the annotation.
void annotate(const Scenario& s, const Json& object, const std::string& key, const Json& value);
// The MultiKueueCluster, as it is now.
Json entry(const Scenario& s, const std::string& worker);
// Replaces the spec of a worker's ClusterQueue.
void set_queue(const Scenario& s, const Cluster& worker, fakes::QueueSpec spec);
// Starts a job of the worker's own, which takes that much of its quota.
Json occupy(const Scenario& s, const Cluster& worker, const std::string& cpu);
// Waits until the job's program has started and the manager shows it, and returns the worker.
const Cluster& running(const Scenario& s, const Json& job);
void set_cpu_quota(const Scenario& s, const Cluster& cluster, const std::string& cpu);
// What runs on the other worker stays there.
void leave_room_only_on(const Scenario& s, const Cluster& worker);
void patch(const Cluster& cluster, const Json& object, const Json& merge_patch);
// Null removes the annotation.
void annotate(const Cluster& cluster, const Json& object, std::string_view key, const Json& value);
void set_active(const Scenario& s, const Json& job, bool active);
// As that check's controller would.
void set_check(const Scenario& s, const Json& job, const std::string& check, const std::string& state);
void set_condition(const Cluster& cluster, const Json& object, const kube::Condition& condition);
// Server-side apply of these fields of a Workload's status, and of no others.
kube::Reply apply_status(const Scenario& s, const Json& job, const std::string& field_manager,
                         const Json& status);
// The Workload that Kueue would make, for a kind of job that it is not watching.
Json workload_for(const Json& owner);

// The check's message.
std::string reason(const Scenario& s, const Json& job);
// Whether an Event about the job holds that text.
bool told(const Scenario& s, const Json& job, std::string_view text);
// A RayJob's jobDeploymentStatus on that cluster.
std::string state(const Cluster& cluster, const Json& job);
// Whether the manager has the result, and has freed the quota.
bool completed(const Scenario& s, const Json& job);
// Whether the worker has no copy of the job, or only the finished one that is kept for its log.
bool is_done_with(const Cluster& worker, const Json& job);
// Whether the worker has neither Workloads nor RayJobs, other than such copies.
bool is_clean(const Cluster& worker);
// How many Workloads were ever made on the worker for that job.
int offers(const Scenario& s, const Cluster& worker, const Json& job);
// The requests that could have changed something in the scenario's namespace, as "METHOD TARGET".
std::vector<std::string> writes(Scenario& s, const Cluster& relayed);
bool reserved(const Scenario& s, const Json& job);
bool succeeded(const Scenario& s, const Json& job);
Json nominees(const Scenario& s, const Json& job);
bool names_no_worker(const Scenario& s, const Json& job);
bool offered_to_both(const Scenario& s, const Json& job);
bool gone_from(const Scenario& s, const Cluster& worker, const Json& job);
// It has started just so, and the manager shows it as admitted and running.
bool runs_after(const Scenario& s, const Json& job, const std::string& starts);
bool ran_twice_at_once(const Scenario& s);
// The first state of an object of that kind to pass the test; null if there was none.
Json first_seen(const Scenario& s, const Cluster& cluster, const kube::Resource& kind,
                const std::function<bool(const Json&)>& test);
// Kueue resets a check soon after Retry or Rejected, so those states are found only in the past.
Json past_check(const Scenario& s, const std::string& workload_name, const std::string& state);
// Waits for the rejection, and returns its message.
std::string rejection(const Scenario& s, const Json& job);
bool warned(const Cluster& cluster, const Json& object, std::string_view text);

}  // namespace rayferry::scenarios
