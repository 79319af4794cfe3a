#pragma once

#include <optional>
#include <utility>

#include "adapter/field_path.h"
#include "base/chrono.h"
#include "base/result.h"
#include "kube/meta/resource.h"

namespace rayferry::adapter {

// This value of managedBy hands a job to a dispatcher. KubeRay accepts only this one and its own.
inline constexpr std::string_view kManagedBy = "kueue.x-k8s.io/multikueue";
// KubeRay refuses a name that is longer than this, and no other operator is stricter.
inline constexpr std::size_t kMaxNameBytes = 47;

// What a job's status tells its user, beyond whether the job is active.
enum class Stage { kOther, kClusterStarting, kAwaitsSubmission, kSuspending, kSucceeded, kStopped, kFailed };

// Whether a job's program has started, as far as the job's status tells.
enum class Start { kNotYet, kStarted, kAskPods };

// The objects that an operator makes for a job, which carry the job's name in a label.
struct Children {
  kube::Resource resource;
  std::string owner_label;
  FieldMatcher matcher;
};

// All that differs between job kinds, as one row of data. To add a kind, add a row to `built_in_kinds` in
// built_in.cpp. The defaults suit most kinds, which need only `resource`, `inactive` and `finished`.
struct Kind {
  kube::Resource resource;
  FieldPath managed_by = "spec.managedBy";
  FieldPath suspend = "spec.suspend";
  // While nothing runs, each of these fields has the given value, or is absent or empty.
  std::vector<std::pair<FieldPath, Json>> inactive;
  // Each of these three lists applies to a job if any of its matchers does.
  std::vector<FieldMatcher> finished;
  std::vector<FieldMatcher> invalid;          // The operator will never run the job.
  std::vector<FieldMatcher> ignores_suspend;  // Only deleting the job stops it.
  std::vector<FieldPath> dropped;             // These fields are left off the copy.
  std::vector<FieldPath> generated;  // So are these, which Kubernetes or Kueue fills in for each job.
  std::vector<FieldPath> run_ids;    // These name one run, so a job that is run again goes without them.
  std::vector<FieldPath> forwarded;  // Edits of these fields on the manager reach the running copy.
  // These settings would leave pods running after the job's end, so the copy gets the other value instead.
  std::vector<std::pair<FieldMatcher, Json>> lingering;
  // A job may run on an existing object of `host_kind()`, its host, instead of bringing its own pods. Kueue
  // makes no Workload for such a job. This field holds the host's name.
  FieldPath host;
  FieldPath pause;  // With this field the job's author stops the job, since `suspend` belongs to Kueue.
  FieldPath time_to_live;  // If the kind has this field, the operator may delete a job that still has pods.
  FieldPath bulky_status;  // This part of a finished job's status is not worth caching.
  bool can_be_elastic = false;  // Kueue can resize such a job while it runs: see elastic.h.
  // This is the operator's own finalizer, which serves no purpose once the job's pods have gone.
  std::string finalizer;
  std::string pod_label;  // If this is set, the operator puts the job's name in this label of each pod.
  // These are the reasons of the Events with which the operator refuses a job without giving it a status.
  std::vector<Json> invalid_events;
  // The operator never resumes these children if it created them while the job was suspended.
  std::optional<Children> stranded_children;

  // The functions below are optional.
  // Returns the status for the manager's job, where the copy's status will not do as it is.
  Json (*fit_status)(const Json& job, const Json& copy, WallTime now) = nullptr;
  // Returns the job with the final status that it is bound to get, or null while its outcome is open.
  Json (*conclude)(Json job, WallTime now) = nullptr;
  // Returns the job with those parts of the status that Kueue needs and the operator omits.
  Json (*complete_status)(Json job) = nullptr;
  // Returns the job without the settings that applied only to the attempt that has ended.
  Json (*forget_attempt)(Json job) = nullptr;
  // Returns the job changed to run that many pods at a time, or null if it cannot run so.
  Json (*resize)(Json job, std::int64_t pods) = nullptr;
  // Returns the job's stage, for a kind that does not report failure by the usual condition or phase.
  Stage (*stage)(const Json& job) = nullptr;
  // Without this, the program has started once any of the job's pods has.
  Start (*start)(const Json& job) = nullptr;

  const std::string& name() const { return resource.kind; }
  // True if the kind's controller is part of Kubernetes, so that no cluster lacks it. A CRD's group has a
  // dot.
  bool is_native() const { return resource.group.find('.') == std::string::npos; }
  bool deletes_itself() const { return time_to_live.is_single(); }
  bool is_managed(const Json& job) const { return managed_by.of(job).str() == kManagedBy; }
  bool is_suspended(const Json& job) const { return suspend.of(job).boolean(); }
  bool is_paused(const Json& job) const { return pause.of(job).boolean(); }
  bool is_inactive(const Json& job) const;
  bool is_invalid(const Json& job) const;
  // True if the job is finished or invalid, so that it must never run again.
  bool is_over(const Json& job) const;
  // True if the job is not over, but its outcome can no longer change. It too must never run again.
  bool is_decided(const Json& job) const;
  bool leaves_pods_running(const Json& job) const;
  bool can_be_suspended(const Json& job) const;
  Stage stage_of(const Json& job) const;
  // The result is empty for a job that brings its own pods.
  const std::string& host_of(const Json& job) const { return host.of(job).str(); }

  // Returns the job as a worker takes it: left to that worker's operator, and suspended if Kueue is to start
  // it.
  Json portable(Json job) const;
  // Two jobs have the same fingerprint if they have the same name and run the same thing, whatever Kueue has
  // done to their specs.
  std::string fingerprint_of(const Json& job) const;
  Json with_edits_of(Json copy, const Json& job) const;
  Json with_status_of(Json job, const Json& copy, WallTime now) const;
  Json made_inactive(Json job) const;
};

// Escapes the control characters in a status's messages. Kueue repeats a message in a patch that the API
// server reads as YAML, which cannot hold such characters.
Json with_plain_messages(Json status);

// Returns what the operator says about an invalid job.
const std::string& invalidity_of(const Json& job);
// Returns when a job that is over came to its end, as nearly as its status tells.
WallTime end_time(const Json& job);

const std::vector<Kind>& built_in_kinds();
// Returns the kind that a job's host has, which is RayCluster.
const Kind& host_kind();
// The name is a kind or a plural, in any case and with or without the group: "RayJob" or "rayjobs.ray.io".
const Kind* find_kind(const std::vector<Kind>& kinds, std::string_view name);
// Reads one row of the configuration's custom-kinds.
Result<Kind> parse_kind(const Json& row);

}  // namespace rayferry::adapter
