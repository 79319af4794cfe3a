#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "adapter/field_path.h"
#include "base/chrono.h"
#include "base/result.h"
#include "kube/meta/resource.h"

namespace rayferry::adapter {

// The value of managedBy that hands a job to a dispatcher. KubeRay allows no other but its own.
inline constexpr std::string_view kManagedBy = "kueue.x-k8s.io/multikueue";

// Holds if the field has one of the values.
struct Sign {
  Field field;
  std::vector<Json> values;

  bool holds_for(const Json& object) const;
};

// All that differs between job kinds, as one row of data.
struct Kind {
  kube::Resource resource;
  Field managed_by = "spec.managedBy";
  Field suspend = "spec.suspend";
  // What these fields hold, unless they are absent or empty, while nothing runs.
  std::vector<std::pair<Field, Json>> inactive;
  // Each list holds if any of its signs does.
  std::vector<Sign> finished;
  std::vector<Sign> invalid;          // The operator will never run it.
  std::vector<Sign> ignores_suspend;  // Only deletion stops it.
  std::vector<Field> dropped;         // Left off the copy.
  std::vector<Field> forwarded;       // Edits on the manager reach the running copy.
  // Settings that leave pods running after the end, which may include null, and what the copy has instead.
  std::vector<std::pair<Sign, Json>> lasting;
  Field host;                   // Names an existing RayCluster to run on.
  Field pause;                  // With this the job's author stops it, where `suspend` is Kueue's.
  bool runs_elastic = false;    // It scales without Kueue's workload slices.
  bool deletes_itself = false;  // Its operator may delete it while it still has pods.
  // The operator's own finalizer, which serves no purpose once the job's pods have gone.
  std::string finalizer;
  // The reasons of the Events with which the operator refuses a job that it gives no status.
  std::vector<Json> invalid_events;
  // Its RayCluster is never resumed if it was created while the job was suspended.
  bool strands_child = false;

  // The functions below are optional.
  // Returns the status for the manager's job, where the copy's will not do as it is.
  Json (*fit_status)(const Json& job, const Json& copy, WallTime now) = nullptr;
  // Returns the job with the final status that it is bound to get, or null while its outcome is open.
  Json (*conclude)(Json job, WallTime now) = nullptr;
  // Returns the job with what its operator omits from the status, and Kueue needs there.
  Json (*complete_status)(Json job) = nullptr;
  // Returns the job without what held only for the attempt that has ended.
  Json (*forget_attempt)(Json job) = nullptr;
  // Returns the job with that many pods at a time, or null if it cannot run so.
  Json (*resize)(Json job, std::int64_t pods) = nullptr;

  const std::string& name() const { return resource.kind; }

  // Its controller is part of Kubernetes, so no cluster lacks it. A CRD's group always has a dot.
  bool is_native() const { return resource.group.find('.') == std::string::npos; }

  bool is_managed(const Json& job) const { return managed_by.of(job).str() == kManagedBy; }
  bool is_suspended(const Json& job) const { return suspend.of(job).boolean(); }
  bool is_inactive(const Json& job) const;
  bool is_invalid(const Json& job) const;
  // Finished or invalid: it must never run again.
  bool is_over(const Json& job) const;
  // It is not over, but nothing can change its outcome any more, so it too must never run again.
  bool is_decided(const Json& job) const;
  bool is_paused(const Json& job) const { return pause.plain() && pause.of(job).boolean(); }
  bool leaves_pods_running(const Json& job) const;
  bool can_be_suspended(const Json& job) const;
  // The RayCluster that it runs on; empty for a job that brings its own pods.
  std::string host_of(const Json& job) const;

  // The job as a worker takes it: for its own operator, and suspended if its Kueue is to start it.
  Json portable(Json job) const;
  // Tells whether a job that was created again is still the same: see `adapter::fingerprint`.
  std::string fingerprint_of(const Json& job) const;
  Json with_edits_of(Json copy, const Json& job) const;
  Json with_status_of(Json job, const Json& copy, WallTime now) const;
  Json made_inactive(Json job) const;
};

// Escapes the control characters in a status's messages. Kueue repeats a message in a patch that the API
// server reads as YAML, which cannot hold them.
Json with_plain_messages(Json status);
// What the operator says about an invalid job.
const std::string& invalidity_of(const Json& job);
// When a job that is over came to its end, as near as its status tells.
WallTime end_time(const Json& job);

const std::vector<Kind>& built_in_kinds();
// By kind or plural, in any case, with or without the group: "RayJob", "rayjobs.ray.io", "ray.io/rayjob".
const Kind* find_kind(const std::vector<Kind>& kinds, std::string_view name);
// One row of the configuration's custom-kinds.
Result<Kind> parse_kind(const Json& row);

}  // namespace rayferry::adapter
