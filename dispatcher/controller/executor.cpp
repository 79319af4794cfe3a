#include "dispatcher/controller/executor.h"

#include <algorithm>

#include "dispatcher/controller/kept_copies.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {
namespace {

constexpr int kOk = 200;
constexpr int kNotFound = 404;
// Without a pause, two processes that see a worker differently would keep undoing each other's notes.
constexpr Duration kPauseBetweenNotes = 3s;
constexpr Duration kPauseForOtherParts = 500ms;

// Returns the state of the object that the step was decided from.
const std::string& precondition_of(const Step& step) {
  if (step.action == Action::kVerify || step.action == Action::kSearch) return step.expected.version;
  const Json& preconditions = step.request.body["preconditions"];
  if (!preconditions) return kube::version(step.request.body);
  return preconditions[preconditions["resourceVersion"] ? "resourceVersion" : "uid"].str();
}

bool meets(const Step& step, const kube::Reply& reply, bool ours) {
  const Expectation& expected = step.expected;
  if (reply.absent() || (expected.unserved && reply.code == kNotFound)) return expected.version.empty();
  if (!reply.ok() || kube::version(reply.body).empty()) return false;
  const bool belongs = step.cluster == kManagerCluster
                           ? kube::controller(reply.body)["uid"].str() == expected.job_uid
                           : ours || kube::annotation(reply.body, kJobUidAnnotation) == expected.job_uid;
  return expected.version == (belongs || expected.job_uid.empty() ? kube::version(reply.body) : "");
}

// True if repeating the request would change nothing. Either the cluster prunes what we write, or the worker
// has a ConfigMap or Secret of its own with the same data, which is used as it is.
bool was_no_op(const Step& step, const kube::Reply& reply) {
  if (step.request.verb == kube::Verb::kMergePatch) return kube::version(reply.body) == precondition_of(step);
  return step.action == Action::kPropagate && step.request.verb == kube::Verb::kCreate && !reply.body;
}

bool can_stand_in(const Json& existing, const Step& step) {
  if (!step.is_dry_run()) return have_same_data(existing, step.request.body);
  return !step.expected.object || have_same_data(existing, step.expected.object);
}

bool mentions(const std::vector<Step>& steps, const Target& target) {
  return std::ranges::any_of(
      steps, [&](const Step& step) { return step.target() == target || mentions(step.then, target); });
}

template <typename Backoffs>
auto find_backoff(Backoffs& backoffs, const Step& step) {
  return std::ranges::find_if(backoffs, [&](const auto& one) {
    return one.action == step.action && one.request.target == step.target();
  });
}

}  // namespace

void Executor::run(const ObjectRef& ref, std::vector<Step> steps, Requeue& requeue) {
  if (steps.empty() && !work_.contains(ref)) return;
  const Instant now = environment_.clock.now();
  Work& work = work_[ref];
  std::erase_if(work.backoffs, [&](const Backoff& one) {
    const Target& target = one.request.target;
    return (one.no_op || one.stale || one.until <= now) && !mentions(steps, target) &&
           std::ranges::count(work.in_flight, target) == 0;
  });
  for (Step& step : steps) {
    if (is_held_back(work, step)) continue;
    if (awaits_other_parts(step)) {
      requeue.within(kPauseForOtherParts);
      continue;
    }
    accept(work, step);
    send(ref, std::move(step));
  }
  for (const Backoff& one : work.backoffs) {
    if (!one.no_op) requeue.within(one.until - now);
  }
  if (work.in_flight.empty() && work.backoffs.empty()) work_.erase(ref);
}

void Executor::describe(Observed& observed) const {
  const auto work = work_.find(observed.ref);
  if (work == work_.end()) return;
  observed.in_flight = work->second.in_flight;
  for (const Backoff& one : work->second.backoffs) {
    if (!one.no_op && !one.stale && one.until > observed.now) observed.failures.push_back(one.request);
    if (one.action == Action::kSearch) observed.searches.push_back(one.search);
  }
}

bool Executor::is_held_back(const Work& work, const Step& step) const {
  if (step.action != Action::kVerify && std::ranges::count(work.in_flight, step.target()) > 0) return true;
  if (const auto one = find_backoff(work.backoffs, step); one != work.backoffs.end()) {
    // A record whose reply was lost changes the resourceVersion itself, and would be repeated with no pause.
    const bool is_record = step.action == Action::kRecord || step.action == Action::kNote;
    const bool is_same = one->precondition == precondition_of(step) || (is_record && !one->stale);
    if (one->no_op ? step.then.empty() && one->no_op == step.request.body
                   : is_same && one->until > environment_.clock.now())
      return true;
  }
  return std::ranges::any_of(step.then, [&](const Step& next) { return is_held_back(work, next); });
}

bool Executor::awaits_other_parts(const Step& step) const {
  return (step.fetches_data && parts_on_their_way_.contains(step.cluster)) ||
         std::ranges::any_of(step.then, [&](const Step& next) { return awaits_other_parts(next); });
}

void Executor::accept(Work& work, const Step& step) {
  if (step.fetches_data) parts_on_their_way_.insert(step.cluster);
  if (step.action != Action::kVerify) work.in_flight.push_back(step.target());
  hooks_.on_accepted(step);
  for (const Step& next : step.then) accept(work, next);
}

void Executor::send(const ObjectRef& ref, Step step) {
  const auto call = calls_.insert(calls_.end(), {ref, std::move(step)});
  if (call->step.cluster == kManagerCluster) ++calls_to_manager_;
  call->step.fetches_data ? fetch_data(call) : transmit(call);
}

// The part is read with a list, for the same reason as below.
void Executor::fetch_data(Calls::iterator call) {
  const kube::Key& key = call->step.request.key;
  const kube::Selection named{key.ns, std::string(kSnapshotLabel), "metadata.name=" + key.name};
  const auto fill_in = [this, call](const kube::Reply& reply) {
    const Json& part = reply.body["items"].item(0);
    if (!part) return finish(call, {.error = "it could not be read on the manager"});
    kube::Request& create = call->step.request;
    create.body.set("binaryData", part["binaryData"]).set("immutable", true);
    create = kube::for_metadata(std::move(create));
    transmit(call);
  };
  call->request = fleet_.api(kManagerCluster)->send(kube::get_selected(kube::kConfigMaps, named), fill_in);
}

void Executor::transmit(Calls::iterator call) {
  kube::Api* api = fleet_.api(call->step.cluster);
  if (api == nullptr || !hooks_.may_write()) {
    call->request =
        environment_.clock.after(0s, [this, call] { finish(call, {.error = "it could not be sent"}); });
    return;
  }
  call->request = api->send(call->step.request, [this, call](const kube::Reply& reply) {
    const bool is_taken = call->step.action == Action::kPropagate && reply.already_exists();
    is_taken ? compare_with_existing(call, reply) : finish(call, reply);
  });
}

// The existing object is read with a list, because the rights that propagation needs do not include get.
void Executor::compare_with_existing(Calls::iterator call, const kube::Reply& refusal) {
  const kube::Request& create = call->step.request;
  const kube::Selection named{.ns = create.key.ns, .fields = "metadata.name=" + create.key.name};
  const auto compare = [this, call, refusal, &create](const kube::Reply& reply) {
    const Json& existing = reply.body["items"].item(0);
    if (!existing) return finish(call, {.error = "the worker's own object could not be read"});
    // Another manager would change or delete its object while our job uses it.
    const bool foreign = is_foreign(existing, fleet_.manager());
    if (!foreign && can_stand_in(existing, call->step)) return finish(call, {kOk});
    const Reason conflict =
        (foreign ? reason::kOtherManagersObject : reason::kOwnObject)(create.resource.kind, create.key.name);
    finish(call, {refusal.code, refusal.body, conflict.message}, conflict);
  };
  call->request = fleet_.api(call->step.cluster)->send(kube::get_selected(create.resource, named), compare);
}

void Executor::finish(Calls::iterator call, const kube::Reply& reply, const Reason& conflict) {
  Call done = std::move(*call);
  calls_.erase(call);
  Step& step = done.step;
  if (step.cluster == kManagerCluster) --calls_to_manager_;
  if (step.fetches_data) step.request.body.erase("binaryData").erase("immutable");
  fleet_.assume(step.cluster, step.request, reply);
  bool succeeded = false;
  if (step.action == Action::kSearch) {
    const SearchResult& result = store_search(work_[done.ref], step, reply);
    succeeded = !result.failed && result.objects.empty();
  } else {
    const bool ours =
        step.action == Action::kVerify && is_ours(reply.body, environment_.options, fleet_.manager());
    succeeded = step.action == Action::kVerify ? meets(step, reply, ours) : reply.ok();
    back_off(work_[done.ref], step, {step.target(), step.request.verb, reply, 0, conflict}, succeeded);
    // A kept copy that is not watched stands in the way, and only a decision that sees it can deal with it.
    if (ours && step.cluster != kManagerCluster && !kube::label(reply.body, kKeptUntilLabel).empty()) {
      Step bring_back{Action::kUpdate, step.cluster, watch_again(step.request.resource, reply.body)};
      accept(work_[done.ref], bring_back);
      send(done.ref, std::move(bring_back));
    }
  }
  if (succeeded) {
    for (Step& next : std::exchange(step.then, {})) send(done.ref, std::move(next));
  }
  settle(done.ref, step, &reply, succeeded);
}

void Executor::back_off(Work& work, const Step& step, FailedRequest outcome, bool succeeded) {
  Backoff next{std::move(outcome), step.action, precondition_of(step)};
  const kube::Reply& reply = next.request.reply;
  int failures = 0;
  if (const auto earlier = find_backoff(work.backoffs, step); earlier != work.backoffs.end()) {
    // Errors say nothing about how long a refusal that follows them will last.
    if (earlier->request.is_refusal() || !next.request.is_refusal()) failures = earlier->request.failures;
    work.backoffs.erase(earlier);
  }
  if (succeeded) {
    // What a search has found is out of date once we have changed that object.
    for (Backoff& other : work.backoffs)
      std::erase_if(other.search.objects,
                    [&](const Json& object) { return kube::key(object) == step.request.key; });
    if (was_no_op(step, reply)) next.no_op = step.request.body;
    if (!next.no_op && step.action != Action::kNote) return;
    next.until = environment_.clock.now() + kPauseBetweenNotes;
    next.request.reply = {};
  } else {
    // After a conflict the watch usually brings a newer resourceVersion soon, and that ends the backoff
    // early.
    next.stale = reply.ok() || reply.conflict() || reply.absent();
    const Duration pause = next.stale                  ? backoff(failures, 1s, 30s)
                           : next.request.is_refusal() ? backoff(failures, 5s, 2min)
                                                       : backoff(failures, 200ms, 15s);
    next.until = environment_.clock.now() + jittered(pause, environment_.clock);
    next.request.failures = failures + 1;
  }
  work.backoffs.push_back(std::move(next));
}

// A search that the cluster does not allow counts as having found nothing.
const SearchResult& Executor::store_search(Work& work, const Step& step, const kube::Reply& reply) {
  auto one = find_backoff(work.backoffs, step);
  if (one == work.backoffs.end()) one = work.backoffs.emplace(one);
  if (one->action != Action::kSearch || one->precondition != precondition_of(step)) {
    *one = {.request = {step.target()},
            .action = Action::kSearch,
            .precondition = precondition_of(step),
            .stale = true,
            .search = {step.target()}};
  }
  one->until =
      environment_.clock.now() + jittered(backoff(one->request.failures++, 500ms, 8s), environment_.clock);
  SearchResult& result = one->search;
  result.failed = !(reply.ok() && kube::is_list(reply.body)) && !reply.refused();
  if (result.failed) return result;
  result.objects = step.pick(reply.body["items"].items());
  result.listed_at = reply.ok() ? std::optional(environment_.clock.now()) : std::nullopt;
  return result;
}

void Executor::settle(const ObjectRef& ref, const Step& step, const kube::Reply* reply, bool succeeded) {
  std::vector<Target>& in_flight = work_[ref].in_flight;
  if (step.action != Action::kVerify) in_flight.erase(std::ranges::find(in_flight, step.target()));
  if (step.fetches_data) parts_on_their_way_.extract(step.cluster);
  hooks_.on_settled(ref, step, reply, succeeded);
  for (const Step& next : step.then) settle(ref, next, nullptr, false);
}

void Executor::give_up(const std::string& cluster) {
  for (auto call = calls_.begin(); call != calls_.end();) {
    const auto present = call++;
    if (present->step.cluster == cluster) finish(present, {.error = "the connection was closed"});
  }
}

void Executor::give_up_all() {
  while (!calls_.empty()) finish(calls_.begin(), {.error = "this process no longer leads"});
  work_.clear();
}

}  // namespace rayferry::dispatcher
