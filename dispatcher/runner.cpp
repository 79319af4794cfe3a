#include "dispatcher/runner.h"

#include <algorithm>

namespace rayferry::dispatcher {
namespace {

constexpr int kNotFound = 404;
constexpr std::size_t kMostFound = 5;

// The state of the object that the step was decided from.
const std::string& basis_of(const Step& step) {
  if (step.action == Action::kVerify) return step.expected.version;
  const Json& preconditions = step.request.body["preconditions"];
  if (!preconditions) return kube::version(step.request.body);
  return preconditions[preconditions["resourceVersion"] ? "resourceVersion" : "uid"].str();
}

bool meets(const Expectation& expected, const kube::Reply& reply, const Options& options) {
  if (reply.absent() || (expected.unserved && reply.code == kNotFound)) return expected.version.empty();
  if (!reply.ok() || kube::version(reply.body).empty()) return false;
  const bool foreign = !expected.job_uid.empty() && !options.owns(reply.body) &&
                       kube::annotation(reply.body, kJobUidMark) != expected.job_uid;
  return expected.version == (foreign ? "" : kube::version(reply.body));
}

// A worker's own ConfigMap or Secret of the same name is used as it is.
bool found_own(const Step& step, const kube::Reply& reply) {
  return step.action == Action::kProvide && reply.already_exists();
}

bool mentions(const std::vector<Step>& steps, const Target& target) {
  return std::ranges::any_of(
      steps, [&](const Step& step) { return step.target() == target || mentions(step.then, target); });
}

}  // namespace

std::optional<Duration> Runner::run(const Subject& subject, std::vector<Step> steps) {
  if (steps.empty() && !work_.contains(subject)) return std::nullopt;
  const Instant now = environment_.clock.now();
  Work& work = work_[subject];
  std::erase_if(work.rests, [&](const Rest& rest) {
    const Target& target = rest.setback.target;
    return (rest.futile || rest.stale || rest.until <= now) && !mentions(steps, target) &&
           std::ranges::count(work.busy, target) == 0;
  });
  for (Step& step : steps) {
    if (is_held(work, step)) continue;
    accept(work, step);
    send(subject, std::move(step));
  }

  std::optional<Duration> again;
  for (const Rest& rest : work.rests) {
    if (!rest.futile && rest.until > now) again = std::min(again.value_or(Duration::max()), rest.until - now);
  }
  if (work.busy.empty() && work.rests.empty()) work_.erase(subject);
  return again;
}

void Runner::describe(Situation& situation) const {
  const auto work = work_.find(situation.subject);
  if (work == work_.end()) return;
  situation.busy = work->second.busy;
  for (const Rest& rest : work->second.rests) {
    if (!rest.futile && !rest.stale && rest.until > situation.now) situation.setbacks.push_back(rest.setback);
    if (rest.action == Action::kSearch)
      situation.searches.push_back({rest.setback.target, rest.found, !rest.setback.reply.error.empty()});
  }
}

bool Runner::is_held(const Work& work, const Step& step) const {
  const Target target = step.target();
  if (step.action != Action::kVerify && std::ranges::count(work.busy, target) > 0) return true;
  const auto holds = [&](const Rest& rest) {
    if (rest.action != step.action || rest.setback.target != target) return false;
    if (rest.futile) return step.then.empty() && rest.futile == step.request.body;
    // A record whose reply was lost makes a new basis itself, and would be repeated with no pause.
    const bool same = rest.basis == basis_of(step) || (step.action == Action::kRecord && !rest.stale);
    return same && rest.until > environment_.clock.now();
  };
  return std::ranges::any_of(work.rests, holds) ||
         std::ranges::any_of(step.then, [&](const Step& next) { return is_held(work, next); });
}

void Runner::accept(Work& work, const Step& step) {
  if (step.action != Action::kVerify) work.busy.push_back(step.target());
  hooks_.on_accepted(step);
  for (const Step& next : step.then) accept(work, next);
}

void Runner::send(const Subject& subject, Step step) {
  const auto call = calls_.insert(calls_.end(), {subject, std::move(step)});
  if (call->step.cluster.empty()) ++calls_to_manager_;
  kube::Api* api = fleet_.api(call->step.cluster);
  if (api != nullptr && hooks_.may_write()) {
    call->request =
        api->send(call->step.request, [this, call](const kube::Reply& reply) { finish(call, reply); });
  } else {
    call->request =
        environment_.clock.after(0s, [this, call] { finish(call, {.error = "it could not be sent"}); });
  }
}

void Runner::finish(Calls::iterator call, const kube::Reply& reply) {
  Call done = std::move(*call);
  calls_.erase(call);
  Step& step = done.step;
  if (step.cluster.empty()) --calls_to_manager_;
  fleet_.absorb(step.cluster, step.request, reply);
  bool succeeded = false;
  if (step.action == Action::kSearch) {
    succeeded = note_search(work_[done.subject], step, reply);
  } else {
    succeeded = step.action == Action::kVerify ? meets(step.expected, reply, environment_.options)
                                               : reply.ok() || found_own(step, reply);
    note(work_[done.subject], step, reply, succeeded);
  }
  if (succeeded) {
    for (Step& next : std::exchange(step.then, {})) send(done.subject, std::move(next));
  }
  release(done.subject, step, &reply, succeeded);
}

void Runner::note(Work& work, const Step& step, const kube::Reply& reply, bool succeeded) {
  Rest rest{{step.target(), step.request.verb, reply}, step.action, basis_of(step)};
  const auto earlier = std::ranges::find_if(work.rests, [&](const Rest& other) {
    return other.action == step.action && other.setback.target == rest.setback.target;
  });
  int failures = 0;
  if (earlier != work.rests.end()) {
    failures = earlier->setback.failures;
    work.rests.erase(earlier);
  }
  if (succeeded) {
    // What a search has found is out of date once we have changed it.
    for (Rest& other : work.rests) {
      std::erase_if(other.found, [&](const Json& object) { return kube::key(object) == step.request.key; });
    }
    // The cluster prunes what we write, so writing it again would change nothing either.
    const bool unchanged =
        step.request.verb == kube::Verb::kMergePatch && kube::version(reply.body) == rest.basis;
    if (!unchanged && !found_own(step, reply)) return;
    rest.futile = step.request.body;
    rest.setback.reply = {};
  } else {
    // The watch ends a stale rest, as a rule, by bringing another basis.
    rest.stale = reply.ok() || reply.conflict() || reply.absent();
    const Duration pause = rest.stale                                  ? backoff(failures, 1s, 30s)
                           : reply.refused() || reply.already_exists() ? backoff(failures, 5s, 2min)
                                                                       : backoff(failures, 200ms, 15s);
    rest.until = environment_.clock.now() + jittered(pause, environment_.clock);
    rest.setback.failures = failures + 1;
  }
  work.rests.push_back(std::move(rest));
}

// Returns whether it has found nothing. So does a search that the cluster does not allow.
bool Runner::note_search(Work& work, const Step& step, const kube::Reply& reply) {
  auto rest = std::ranges::find_if(work.rests, [&](const Rest& other) {
    return other.action == Action::kSearch && other.setback.target == step.target();
  });
  if (rest == work.rests.end())
    rest = work.rests.insert(rest, {.setback = {step.target()}, .action = Action::kSearch, .stale = true});
  rest->until =
      environment_.clock.now() + jittered(backoff(rest->setback.failures++, 500ms, 8s), environment_.clock);
  const bool answered = (reply.ok() && reply.body["items"].is_array()) || reply.refused();
  rest->setback.reply.error = answered ? "" : "no list";
  if (!answered) return false;
  rest->found.clear();
  for (const Json& object : reply.body["items"].items()) {
    if (rest->found.size() < kMostFound && step.sought.holds_for(object)) rest->found.push_back(object);
  }
  return rest->found.empty();
}

void Runner::release(const Subject& subject, const Step& step, const kube::Reply* reply, bool succeeded) {
  std::vector<Target>& busy = work_[subject].busy;
  if (step.action != Action::kVerify) busy.erase(std::ranges::find(busy, step.target()));
  hooks_.on_settled(subject, step, reply, succeeded);
  for (const Step& next : step.then) release(subject, next, nullptr, false);
}

void Runner::give_up(const std::string& cluster) {
  for (auto call = calls_.begin(); call != calls_.end();) {
    const auto present = call++;
    if (present->step.cluster == cluster) finish(present, {.error = "the connection was closed"});
  }
}

void Runner::give_up_all() {
  while (!calls_.empty()) finish(calls_.begin(), {.error = "this process no longer leads"});
  work_.clear();
}

}  // namespace rayferry::dispatcher
