#include "dispatcher/controller/executor.h"

#include <fmt/core.h>

#include <algorithm>

#include "dispatcher/controller/kept_copies.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/propagation.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kFine = 200;
constexpr int kNotFound = 404;
// Two processes that see a worker differently would otherwise undo each other's notes with no pause.
constexpr Duration kPauseBetweenNotes = 3s;
constexpr std::size_t kMostFound = 5;

// The state of the object that the step was decided from.
const std::string& basis_of(const Step& step) {
  if (step.action == Action::kVerify) return step.expected.version;
  const Json& preconditions = step.request.body["preconditions"];
  if (!preconditions) return kube::version(step.request.body);
  return preconditions[preconditions["resourceVersion"] ? "resourceVersion" : "uid"].str();
}

bool meets(const Expectation& expected, const kube::Reply& reply, bool is_ours) {
  if (reply.absent() || (expected.unserved && reply.code == kNotFound)) return expected.version.empty();
  if (!reply.ok() || kube::version(reply.body).empty()) return false;
  const bool foreign = !expected.job_uid.empty() && !is_ours &&
                       kube::annotation(reply.body, kJobUidAnnotation) != expected.job_uid;
  return expected.version == (foreign ? "" : kube::version(reply.body));
}

// The worker has a ConfigMap or Secret of its own with the same data, which is used as it is.
bool found_own(const Step& step, const kube::Reply& reply) {
  return step.action == Action::kProvide && step.request.verb == kube::Verb::kCreate && reply.ok() &&
         !reply.body;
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
    const bool same = rest.basis == basis_of(step) ||
                      ((step.action == Action::kRecord || step.action == Action::kNote) && !rest.stale);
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

// A list, since the right to copy does not include get.
void Runner::compare(Calls::iterator call, const kube::Reply& refusal) {
  const kube::Request& create = call->step.request;
  const kube::Selection named{.ns = create.key.ns, .fields = "metadata.name=" + create.key.name};
  call->compared = true;
  call->request =
      fleet_.api(call->step.cluster)
          ->send(kube::get_selected(create.resource, named), [this, call, refusal](const kube::Reply& reply) {
            const Json& own = reply.body["items"].item(0);
            if (!own) return finish(call, {.error = "the worker's own could not be read"});
            // Another manager would change or delete its object while our job uses it.
            const bool foreign = is_foreign(own, fleet_.manager());
            const kube::Request& wanted = call->step.request;
            if (!foreign && have_same_data(own, wanted.body)) return finish(call, {kFine});
            finish(call, {refusal.code, refusal.body,
                          fmt::format("it has a {} {} {}", wanted.resource.kind, wanted.key.name,
                                      foreign ? "from another manager" : "of its own, with other data")});
          });
}

void Runner::finish(Calls::iterator call, const kube::Reply& reply) {
  if (call->step.action == Action::kProvide && reply.already_exists() && !call->compared)
    return compare(call, reply);
  Call done = std::move(*call);
  calls_.erase(call);
  Step& step = done.step;
  if (step.cluster.empty()) --calls_to_manager_;
  fleet_.absorb(step.cluster, step.request, reply);
  bool succeeded = false;
  if (step.action == Action::kSearch) {
    succeeded = note_search(work_[done.subject], step, reply);
  } else {
    const bool is_ours = step.action == Action::kVerify && environment_.options.owns(reply.body) &&
                         !is_foreign(reply.body, fleet_.manager());
    succeeded = step.action == Action::kVerify ? meets(step.expected, reply, is_ours) : reply.ok();
    note(work_[done.subject], step, reply, succeeded);
    // A kept copy that is not watched stands in the way, and only a decision that sees it can deal with it.
    if (is_ours && !step.cluster.empty() && !kube::label(reply.body, kKeptUntilLabel).empty()) {
      Step bring_back{Action::kUpdate, step.cluster, recall(step.request.resource, reply.body)};
      accept(work_[done.subject], bring_back);
      send(done.subject, std::move(bring_back));
    }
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
    if (unchanged || found_own(step, reply)) {
      rest.futile = step.request.body;
    } else if (step.action == Action::kNote) {
      rest.until = environment_.clock.now() + kPauseBetweenNotes;
    } else {
      return;
    }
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
  const bool answered = (reply.ok() && kube::is_list(reply.body)) || reply.refused();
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
