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

auto skip(Action action) {
  return rewrite([action](Step step) { return step.action == action ? step.then : Steps{step}; });
}

}  // namespace

const std::vector<Safeguard>& safeguards() {
  static const std::vector<Safeguard> all{{"verify", skip(Action::kVerify)}};
  return all;
}

}  // namespace rayferry::simulation
