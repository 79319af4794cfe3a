#pragma once

#include "dispatcher/placement/candidate.h"
#include "dispatcher/reconcile/decision.h"
#include "dispatcher/reconcile/remote.h"

// These are the parts of `decide`. The usual path comes first, and decide.cpp shows which part takes
// precedence.
namespace rayferry::dispatcher {

// dispatch.cpp handles a job that has no attempt, and validation.cpp says why such a job cannot have one.
void dispatch(Decision& d);
Reason find_refusal(const Context& c);
Reason find_obstacle(const Context& c);
Reason find_repeated_failure(const Context& c);
// Tells what is wrong with the job's annotations.
Reason find_bad_annotation(const Context& c);

// stuck.cpp holds a job that no worker could take, and lifts any hold that has lost its cause.
void hold_if_stuck(Decision& d);
void review_hold(Decision& d);

// offers.cpp finds a worker for a job that has a Workload, and host.cpp for a job that runs on a host.
void make_offers(Decision& d);
void place_on_host(Decision& d);
std::string host_name_on(const Context& c, const Cluster& worker);
// preemption.cpp lets one of the offers preempt, once it is clear that none is admitted without.
void open_next_gate(Decision& d, const std::vector<Candidate>& nominees);
// Adds the workers that the config or the job names in vain.
WorkerReasons with_absent_workers(const Context& c, WorkerReasons reasons);
Reason why_inadmissible(const kueue::Workload& workload_copy);
// Puts the reasons into the job's status, and returns their summary.
std::string summarise(Decision& d, WorkerReasons reasons);

// start.cpp begins an attempt, and creates its job copy.
void begin_attempt(Decision& d, const Cluster& worker, const kueue::Workload& offer);
void start_copy(Decision& d, const Remote& remote);
// Returns the write that tells the manager's Kueue where the job runs, unless it knows already.
std::optional<Step> admission(const Decision& d, const Cluster& worker, const kueue::Workload& workload_copy);
// Adds to the attempt what identifies its cluster and its job.
Attempt located_on(const Context& c, const Attempt& attempt, const Cluster& worker);

// propagation.cpp returns the writes that bring the job's ConfigMaps and Secrets up to date on a worker.
std::vector<Step> propagation(const Context& c, const Cluster& worker);
// Returns the requests that show whether the worker would take those that it lacks, and change nothing.
std::vector<Step> propagation_dry_run(const Context& c, const Cluster& worker);
// It also tells why the job cannot start, if a part of its snapshot is not on the manager.
Reason find_missing_code(const Context& c);

// attempt.cpp acts on each state of an attempt.
void follow_attempt(Decision& d);
void update_workload_copy(Decision& d, const Cluster& worker, const kueue::Workload& workload_copy);

// resize.cpp brings an elastic job, its copy and their slices to one size. It returns false while the worker
// has yet to grant what the manager has.
bool resize(Decision& d, const Remote& remote);
bool is_slice_of(const kueue::Workload& workload_copy, const Json& job_copy);

// startup.cpp notes why a job copy's pods cannot run, and terminates the attempt if that lasts.
void follow_startup(Decision& d, const Remote& remote);

// quirks.cpp makes up for what the worker's operator leaves undone.
bool is_ignored_by_operator(const Context& c, const Remote& remote);
void give_up_on_operator(Decision& d, const Remote& remote);
void help_operator(Decision& d, const Remote& remote);

// outage.cpp handles a worker that cannot be seen.
// Returns another entry that leads to the attempt's cluster, if its own entry no longer does.
const Cluster* find_other_entry(const Context& c, const Remote& remote);
// Returns how long the job waits for an unreachable worker. If it is unset, the job waits for ever.
std::optional<Duration> lost_timeout(const Context& c, const Cluster& worker);
bool is_abandoned(const Context& c, const Cluster& worker);
// True if the job may start again although that worker cannot be seen.
bool is_given_up(const Context& c, const Cluster& worker);
void requeue_for_timeout(Decision& d, const Cluster& worker);
void report_outage(Decision& d, const Remote& remote);

// result.cpp brings a job's result to the manager.
bool has_result_to_deliver(const Context& c, const Remote& remote);
void deliver_result(Decision& d, const Remote& remote);

// termination.cpp finds the signs that an attempt will have no result, and returns the step that records it.
std::optional<Step> find_termination(const Decision& d, const Remote& remote);
// Pass false for `create_is_settled` if a request to create the job copy may still take effect. The next
// attempt then waits for the late-write window.
Step termination(const Decision& d, TerminationCause cause, const Reason& reason, bool create_is_settled);
// Returns why the manager no longer wants the attempt, if it does not.
Reason find_withdrawal(const Context& c, const Remote& remote);
bool has_attempts_workload(const Context& c);

// teardown.cpp takes a terminated attempt through its last states.
void stop(Decision& d, const Remote& remote);
void clean_up(Decision& d, const Remote& remote);
void tear_down_unseen(Decision& d, const Remote& remote);

// finished.cpp keeps the copy of a finished job for its log, and removes all else.
void clean_up_finished(Decision& d);

// orphans.cpp removes copies. `plan_removal` returns the next step towards one copy's disappearance, if any.
std::optional<Step> plan_removal(Decision& d, const Cluster& worker, const Json& copy,
                                 const std::string& why);
void remove_orphans(Decision& d, const std::string& why,
                    const std::function<bool(const Copy&)>& is_needed = {});

// adoption.cpp handles a job that may be running although it has no record.
bool may_have_started(const Context& c);
void adopt(Decision& d);
// `copy` is null if the job copy cannot be seen.
Step adoption(const Decision& d, const Cluster& worker, const Json& copy);

// restore.cpp returns a plan only if the manager was restored from a backup, and has forgotten a copy.
std::optional<Plan> plan_for_restored(const Decision& d);

}  // namespace rayferry::dispatcher
