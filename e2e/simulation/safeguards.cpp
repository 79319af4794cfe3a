#include "e2e/simulation/safeguards.h"

namespace rayferry::simulation {
namespace {

using dispatcher::Action;
using dispatcher::Step;
using Steps = std::vector<Step>;

// Puts what `edit` returns in the place of each step, from the last of a chain to the first.
Steps rewritten(Steps steps, const std::function<Steps(Step)>& edit) {
  Steps result;
  for (Step& step : steps) {
    step.then = rewritten(std::move(step.then), edit);
    for (Step& replacement : edit(std::move(step))) result.push_back(std::move(replacement));
  }
  return result;
}

auto rewrite(std::function<Steps(Step)> edit) {
  return [edit = std::move(edit)](dispatcher::Options&, dispatcher::ControllerOptions& controller) {
    controller.tamper = [edit](dispatcher::Plan& plan) {
      plan.steps = rewritten(std::move(plan.steps), edit);
    };
  };
}

// Skips each step with that action, and any read that only guarded it. The steps that follow it still run.
auto skip(Action action) {
  return rewrite([action](Step step) {
    const bool guards_nothing = step.action == Action::kVerify && step.then.empty();
    return step.action == action || guards_nothing ? step.then : Steps{step};
  });
}

// Skips the reads of either the manager or the workers.
auto skip_reads(bool of_manager) {
  return rewrite([of_manager](Step step) {
    return step.action == Action::kVerify && step.cluster.empty() == of_manager ? step.then : Steps{step};
  });
}

auto edit_requests(std::function<void(Action, Json& body)> edit) {
  return rewrite([edit = std::move(edit)](Step step) {
    if (step.request.body) edit(step.action, step.request.body);
    return Steps{step};
  });
}

Steps create_before_record(Step record) {
  const auto found = std::ranges::find(record.then, Action::kStart, &Step::action);
  if (found == record.then.end()) return {record};
  Step start = *found;
  record.then.erase(found);
  start.then.push_back(record);
  return {start};
}

void without_version(Action /*action*/, Json& body) { body.erase({"metadata", "resourceVersion"}); }

void without_preconditions(Action /*action*/, Json& body) { body.erase("preconditions"); }

void without_finalizer(Action action, Json& body) {
  if (action == Action::kStart || action == Action::kUpdate) body.erase({"metadata", "finalizers"});
}

void without_window(dispatcher::Options& options, dispatcher::ControllerOptions& /*controller*/) {
  options.late_write_window = 0s;
}

}  // namespace

const std::vector<Safeguard>& safeguards() {
  static const std::vector<Safeguard> all{
      {"record-before-create", rewrite(create_before_record)},
      {"resource-version", edit_requests(without_version)},
      {"uid-preconditions", edit_requests(without_preconditions)},
      {"finalizer", edit_requests(without_finalizer)},
      {"reads-of-manager", skip_reads(true)},
      {"reads-of-worker", skip_reads(false)},
      {"late-write-window", without_window},
      {"retry", skip(Action::kRetry)},
      {"search-for-pods", skip(Action::kSearch)},
      {"withdrawal", skip(Action::kWithdraw)},
  };
  return all;
}

}  // namespace rayferry::simulation
