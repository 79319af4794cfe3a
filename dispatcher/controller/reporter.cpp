#include "dispatcher/controller/reporter.h"

#include "base/log.h"
#include "dispatcher/model/record.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {

void Reporter::report_event(const ObjectRef& ref, const kube::Event& event) {
  log::info("report", {{"job", ref.str()}, {"reason", event.note}});
  events_.record(event);
}

void Reporter::report_success(const ObjectRef& ref, const Step& step) {
  if (step.action == Action::kVerify || step.is_dry_run()) return;
  if (!step.why.empty() && log::enabled(log::Level::kInfo))
    log::info(action_name(step.action), {{"job", ref.str()}, {"cluster", step.worker}, {"reason", step.why}});
  if (step.event) events_.record(*step.event);
  if (on_progress_) on_progress_(progress_of(ref, step));
}

Progress Reporter::progress_of(const ObjectRef& ref, const Step& step) const {
  Progress progress{step.action, step.worker};
  if (const auto found = tracker_.all().find(ref); found != tracker_.all().end()) {
    const Tracker::Entry& known = found->second;
    const bool waited = step.action == Action::kStart && known.waiting_since != Instant{};
    progress.cluster_queue = known.cluster_queue;
    progress.latency = clock_.now() - (waited ? known.waiting_since : known.enqueued);
  }
  if (step.action == Action::kRetry) {
    const auto attempt = attempt_of(fleet_.get({kManagerCluster, ref.kind, ref.key}));
    const auto cause =
        attempt && attempt->termination ? attempt->termination->cause : TerminationCause::kWorker;
    // The metric counts a broken attempt as the worker's doing.
    progress.cause = cause_name(cause == TerminationCause::kBroken ? TerminationCause::kWorker : cause);
  }
  return progress;
}

void Reporter::report_failure(const ObjectRef& ref, const Step& step, const kube::Reply& reply) {
  const bool routine = reply.ok() || reply.conflict() || reply.absent();
  const std::string error = reason::Untrusted(reply.error).text;
  // A refusal may quote the job's spec, so its text goes to the job's own namespace and not to the log.
  const std::string cause =
      reply.refused() && reply.code != 403 ? "status " + std::to_string(reply.code) : error;
  const std::string what = "could not " + std::string(action_name(step.action));
  const bool on_manager = step.cluster == kManagerCluster;
  log::write(routine ? log::Level::kDebug : log::Level::kWarn, what,
             {{"job", ref.str()}, {"cluster", on_manager ? "manager" : step.cluster}, {"reason", cause}});
  const Json object = !routine && reply.refused() ? fleet_.get({kManagerCluster, ref.kind, ref.key}) : Json();
  if (!object || ref.kind == kube::kSecrets.kind) return;
  // Any worker can plant a copy that we then try to remove, and must not get to speak to the job's owner
  // that way.
  const bool uninvited = step.action == Action::kWithdraw || step.action == Action::kRemove;
  if (uninvited && attempt_of(object).value_or(Attempt{}).cluster != step.cluster) return;
  events_.record({object, true, "RequestRefused",
                  what + " on " + (on_manager ? "the manager" : step.cluster) + ": " + error});
}

}  // namespace rayferry::dispatcher
