#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kube/meta/object.h"

// Reading and editing Kueue's Workloads.
namespace rayferry::dispatcher {

inline bool is_reserved(const Json& workload) { return kube::is_true(workload, "QuotaReserved"); }
inline bool is_admitted(const Json& workload) { return kube::is_true(workload, "Admitted"); }
inline bool is_evicted(const Json& workload) { return kube::is_true(workload, "Evicted"); }
inline bool is_finished(const Json& workload) { return kube::is_true(workload, "Finished"); }
// Kueue has tried it and found no room.
bool is_declined(const Json& workload);
// Or about to be.
bool is_deactivated(const Json& workload);
// It has a reservation, and nothing is about to take that away.
bool holds_quota(const Json& workload);
// Finished by its job's success or failure, rather than by Kueue.
bool has_result(const Json& workload);
// Kueue has deactivated it for passing maximumExecutionTimeSeconds, or is about to.
bool has_expired(const Json& workload);
// Its earlier admissions have used up its time limit, which Kueue would notice only after the next.
bool is_out_of_time(const Json& workload);
// Asks Kueue to deactivate it, just as Kueue does itself at the time limit.
Json as_expired(Json workload, WallTime now);
// Undoes `Decision::hold`.
Json without_hold(Json workload);

const Json& checks_of(const Json& workload);
const std::string& cluster_name(const Json& workload);
std::vector<std::string> nominees_of(const Json& workload);
WallTime transition_time(const Json& condition);

Json with_check(Json workload, const std::string& check, std::string_view state, std::string_view message,
                WallTime now);
Json with_nominees(Json workload, const std::vector<std::string>& nominees);

}  // namespace rayferry::dispatcher
