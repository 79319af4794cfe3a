#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dispatcher/model/attempt.h"
#include "dispatcher/model/job_settings.h"
#include "dispatcher/model/plan.h"

// The inside of `decide`: what its stages share, and the stages.
namespace rayferry::dispatcher {

// A situation, with what follows from it at a glance, and the plan so far.
struct Decision : Situation {
  explicit Decision(const Situation& situation);

  Json charged;                  // The Workload as the workers get it: see `as_charged`.
  Json check;                    // Our entry among the Workload's admission checks.
  const Route* route = nullptr;  // Null if the job is in no queue of ours.
  kube::Key queue;               // The LocalQueue on the manager.
  bool managed = false;          // The manager's operator leaves the job alone.
  Wishes wishes;
  std::optional<Attempt> attempt;
  std::vector<Attempt> past;
  Plan plan;
  Cluster displaced;  // Stands for the attempt's cluster while its entry leads to another.

  bool check_is(std::string_view state) const { return check["state"].str() == state; }
  bool is_past(const std::string& attempt_id) const;
  bool is_busy(const Target& target) const;
  const Setback* setback(const Target& target, kube::Verb verb) const;
  // What the latest search there has found.
  SearchResult found(const Cluster& worker, const kube::Resource& resource) const;
  // The attempt has a Workload, as all have but those for an existing RayCluster.
  bool attempt_is_gated() const { return !attempt->workload.empty(); }
  bool has_attempts_workload() const { return workload && kube::uid(workload) == attempt->workload_uid; }
  // Where the attempt's Workload copy is.
  kube::Key offer_key(const Cluster& worker) const;
  // How long the job waits for a worker that is out of reach; unset if for ever.
  std::optional<Duration> lost_timeout() const;
  // Whether the job may start again although that worker cannot be seen. If not yet, the plan looks again
  // then.
  bool is_given_up(const Cluster& worker);
  // Whether that time is still to come. If so, the plan looks again then.
  bool is_ahead(WallTime time);

  void add(Step step) { plan.steps.push_back(std::move(step)); }
  void stand(Phase phase, std::string reason, std::string_view cause = {});
  // Says why the job waits for a worker, on the manager.
  void wait(std::string_view cause, const std::string& reason);
  // Writes the check's message and an Event on the job, if the reason has changed.
  void report(const std::string& reason);
  void reject(const std::string& reason);
  // Changes what the record says about an attempt that goes on as it was.
  void note(const Attempt& changed, std::string why);
  // Keeps the Workload out of its queue, so that it neither takes quota nor preempts.
  void hold(const std::string& reason);
  // Writes the job's status if it differs.
  void set_job_status(const Json& changed, const std::string& worker, std::string why);

  Step write_workload(Action action, const Json& changed, std::string why) const;
  Step write_check(Action action, std::string_view state, const std::string& message) const;
  Step write_record(Action action, const Attempt& changed, std::string why) const;
  // These put a read before `then`, which follows only if the cache was right.
  Step if_job_unchanged(Step then) const;
  Step if_workload_unchanged(const kube::Key& key, Step then) const;
  Step if_copy_unchanged(const Cluster& worker, const kube::Resource& resource, const kube::Key& key,
                         const Json& cached, Step then) const;
};

Step on_worker(Action action, const Cluster& worker, kube::Request request, std::string why);
Step search(const Cluster& worker, const kube::Resource& resource, const kube::Selection& selection,
            adapter::Sign sought);
// What a cluster answered, fit to be shown.
std::string said(const std::string& text);

// attempt.cpp: from the winning offer to the result.
void begin_attempt(Decision& d, const Cluster& worker, const Json& offer);
void follow_attempt(Decision& d);
void update_workload_copy(Decision& d, const Cluster& worker, const Json& workload_copy);
// The attempt's own copies; null if they are not to be seen.
Json job_copy_of(const Decision& d, const Attempt& attempt);
Json workload_copy_of(const Decision& d, const Attempt& attempt);

// outage.cpp: an attempt whose worker cannot be seen.
// The cluster that has the attempt's copies, which is not always where its entry now leads.
const Cluster& worker_of_attempt(Decision& d);
// Goes on through another entry for that cluster, if the attempt's own is of no use. False if there is none.
bool change_entry(Decision& d, const Cluster& worker);
Attempt located_on(const Decision& d, Attempt attempt, const Cluster& worker);
// Says since when the worker is out of reach, and what happens next.
void report_outage(Decision& d, const Cluster& worker);

// restore.cpp: a copy that the manager has forgotten, since it was restored from a backup. False if there is
// none.
bool take_up_restored(Decision& d);

// outcome.cpp: finishes a job whose outcome is decided, unless its copy can be left to do so.
bool conclude_if_decided(Decision& d, const Cluster* worker, const Json& copy, const Json& workload_copy);

// quirks.cpp: makes up for what the worker's operator leaves undone.
bool reject_if_ignored(Decision& d, const Cluster& worker, const Json& copy);
void help_operator(Decision& d, const Cluster& worker, const Json& copy);

// ending.cpp: the signs that an attempt will have no result.
// Records the end. Unless the create is settled, the attempt is in doubt from now on.
Step ending(const Decision& d, Blame blame, const std::string& why, bool create_is_settled);
// Why the manager no longer wants the attempt; empty if it does.
std::string withdrawal(const Decision& d, const Cluster& worker, const Json& copy);
bool end_if_broken(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy);
// teardown.cpp: from the end of an attempt until nothing is left of it.
void wind_up(Decision& d, const Cluster& worker, const Json& copy, const Json& workload_copy);

// adoption.cpp: signs of an attempt that has no record. False if there are none.
bool adopt(Decision& d);

// offers.cpp: a job that is ready to be placed.
bool is_offer(const Decision& d, const Copy& copy);
void place(Decision& d);
// hosted.cpp: the same, for a job that runs on an existing RayCluster.
void place_on_host(Decision& d);
std::string host_name(const Decision& d, const Cluster& worker);
std::string looking_for_host(const Decision& d);

// leftovers.cpp
// The next step towards a copy's disappearance, if one is left to take.
std::optional<Step> removal(Decision& d, const Cluster& worker, const Json& copy, const std::string& why);
void remove_all_but(Decision& d, const std::function<bool(const Copy&)>& needed, const std::string& why);
// finished.cpp
void clean_up_finished(Decision& d);

// travel.cpp: the writes that would bring the job's ConfigMaps and Secrets up to date there.
std::vector<Step> provisions(const Decision& d, const Cluster& worker);

}  // namespace rayferry::dispatcher
