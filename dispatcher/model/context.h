#pragma once

#include <algorithm>

#include "dispatcher/model/job_settings.h"
#include "dispatcher/model/observed.h"
#include "dispatcher/model/record.h"

namespace rayferry::dispatcher {

// The observed state of one job, together with the facts that every part of a decision derives from it.
struct Context : Observed {
  explicit Context(const Observed& observed);

  JobSettings settings;
  std::optional<Attempt> attempt;
  std::vector<PastAttempt> past;
  // This is the Workload as workers get it, with only as many pods as the manager's Kueue has admitted.
  kueue::Workload admitted;
  kueue::Check check;            // This is our entry among the Workload's admission checks.
  const Route* route = nullptr;  // It is null if the job is in none of our queues.
  kube::Key queue;               // This is the job's LocalQueue on the manager.
  std::string host;              // It is empty for a job that brings its own pods: see `Kind::host`.
  bool elastic = false;          // Kueue resizes the job while it runs.
  bool managed = false;          // The manager's operator leaves the job to a dispatcher.

  // True if the manager's Kueue has reserved quota for the job, and waits for us to place it.
  bool awaits_placement() const { return check.is(kueue::CheckState::kPending) && workload.holds_quota(); }
  bool is_ready() const { return check.is(kueue::CheckState::kReady); }
  // True if a past attempt has this id, or began with the Workload copy that has this UID.
  bool is_past(const std::string& id) const;
  bool is_in_flight(const Target& target) const { return std::ranges::count(in_flight, target) > 0; }
  const FailedRequest* failure(const Target& target, kube::Verb verb) const;
  SearchResult found(const Cluster& worker, const kube::Resource& resource) const;

  // The result is null if no copy passes the test.
  const Copy* find_copy(const std::function<bool(const Copy&)>& test) const;
  // True for a copy of this very job, and false for a Workload copy or the copy of an earlier job of that
  // name.
  bool is_job_copy(const Copy& copy) const;
  // An offer is a Workload copy that has no job yet, and that wins the job for its worker once it is
  // admitted.
  bool is_offer(const Copy& copy) const;
};

}  // namespace rayferry::dispatcher
