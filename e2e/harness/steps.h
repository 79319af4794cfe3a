#pragma once

#include <functional>

#include "e2e/fakes/jobs.h"
#include "e2e/harness/scenario.h"

// What many scenarios do to a job, and what they ask about it.
namespace rayferry::scenarios {

inline constexpr const char* kOrigin = "kueue.x-k8s.io/multikueue-origin";
inline constexpr const char* kKeptUntil = "rayferry.io/kept-until";
// With no periodic garbage collection, only a change can be what makes the controller act.
inline const RunOptions kNoPeriodicGc{.flags = {"--gc-interval", "0"}};

// These depart from the shipped configuration, for the tests of what only that departure shows.
// In this mode rayferry also serves MultiKueue's checks, and writes the status of MultiKueueClusters.
Setup replacing_multikueue(Setup setup = {});
// With this placement a job has offers on several workers at a time, even on those with no room.
Setup all_at_once(Setup setup = {});
// This combines the two, so that rayferry behaves as MultiKueue does.
Setup like_multikueue(Setup setup = {});
// This grants the rights that the manager needs to be one of its own workers.
Setup with_manager_as_worker(Setup setup = {});
// This grants the rights that the custom kind Widget needs.
Setup with_widgets(Setup setup = {});

// Returns labels or annotations with one key of rayferry's: `prefixed("clusters", "w1")`.
Json prefixed(const std::string& key, const std::string& value);
// Sets the annotation "rayferry.io/KEY" on the manager. A null value removes it.
void annotate(const Scenario& s, const Json& object, const std::string& key, const Json& value);
// Sets any annotation on that cluster. A null value removes it.
void annotate(const Cluster& cluster, const Json& object, std::string_view key, const Json& value);
void patch(const Cluster& cluster, const Json& object, const Json& merge_patch);
// Replaces the spec of a worker's ClusterQueue.
void set_queue(const Scenario& s, const Cluster& worker, fakes::QueueSpec spec);
void set_cpu_quota(const Scenario& s, const Cluster& cluster, const std::string& cpu);
// Takes the other worker's quota away. Jobs that run there are not evicted.
void leave_room_only_on(const Scenario& s, const Cluster& worker);
// Starts a job of the worker's own, which takes that much of its quota.
Json occupy(const Scenario& s, const Cluster& worker, const std::string& cpu);
void set_active(const Scenario& s, const Json& job, bool active);
// Sets the state of an admission check, as its controller would.
void set_check(const Scenario& s, const Json& job, const std::string& check, const std::string& state);
void set_condition(const Cluster& cluster, const Json& object, const kube::Condition& condition);
// Writes just these fields of a Workload's status, by server-side apply.
kube::Reply apply_status(const Scenario& s, const Json& job, const std::string& field_manager,
                         const Json& status);
// Returns the Workload that Kueue would make, for a kind of job that Kueue is not watching.
Json workload_for(const Json& owner);

// Waits until the job's program has started and the manager shows it, and returns the worker.
const Cluster& running(const Scenario& s, const Json& job);
// Waits until the job is rejected, and returns the message.
std::string rejection(const Scenario& s, const Json& job);
// Takes the worker's fault proxy down, and waits until the controller has noticed.
void cut_off(Scenario& s, const Cluster& worker);

// Reads the worker's MultiKueueCluster.
Json entry(const Scenario& s, const std::string& worker);
// Returns whether the AdmissionCheck lists the worker among its inactive clusters.
bool is_inactive(const Scenario& s, const Cluster& worker);
// Returns the message of rayferry's check in the job's Workload.
std::string reason(const Scenario& s, const Json& job);
// Returns whether an Event about the job contains that text.
bool told(const Scenario& s, const Json& job, std::string_view text);
bool warned(const Cluster& cluster, const Json& object, std::string_view text);
// Returns a RayJob's jobDeploymentStatus on that cluster.
std::string state(const Cluster& cluster, const Json& job);
bool reserved(const Scenario& s, const Json& job);
bool succeeded(const Scenario& s, const Json& job);
// Returns whether the manager has the RayJob's result, and has freed its quota.
bool completed(const Scenario& s, const Json& job);
// Returns whether the job has started on just those clusters, and the manager shows it admitted and running.
bool runs_after(const Scenario& s, const Json& job, const std::string& starts);
bool ran_twice_at_once(const Scenario& s);
Json nominees(const Scenario& s, const Json& job);
bool names_no_worker(const Scenario& s, const Json& job);
bool offered_to_both(const Scenario& s, const Json& job);
// Returns whether the worker has no copy of the job, or only the finished one that is kept for its log.
bool is_done_with(const Cluster& worker, const Json& job);
// Returns whether the worker is done with the job, and has no copy of its Workload either.
bool gone_from(const Scenario& s, const Cluster& worker, const Json& job);
// Returns whether the worker has no Workload, and no RayJob other than the finished copies that are kept.
bool is_clean(const Cluster& worker);

// Counts the Workloads that were ever made on the worker for that job.
int offers(const Scenario& s, const Cluster& worker, const Json& job);
// Returns the requests that could have changed something in the scenario's namespace, as "METHOD TARGET".
std::vector<std::string> writes(Scenario& s, const Cluster& proxied);
// Returns the first state of an object of that kind that passed the test, or null if none did.
Json first_seen(const Scenario& s, const Cluster& cluster, const kube::Resource& kind,
                const std::function<bool(const Json&)>& test);
// Kueue resets a check soon after Retry or Rejected, so those states are found only in the history.
Json past_check(const Scenario& s, const std::string& workload_name, const std::string& state);

}  // namespace rayferry::scenarios
