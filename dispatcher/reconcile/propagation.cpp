#include "adapter/pods.h"
#include "base/base64.h"
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/model/snapshot.h"
#include "dispatcher/reconcile/decide.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// A ConfigMap or Secret is created before the job copy that needs it, so at first it looks unneeded. Should
// it be removed too early all the same, that job brings it back.
constexpr Duration kTimeForJobToFollow = 5s;
// `rayferry submit` gives up on a part sooner than this.
constexpr Duration kTimeForNextPart = 2min;

// Only the worker that admits a job gets to see its Secrets. Some types of Secret demand JSON as a value.
Json without_values(const Json& secret) {
  Json blank = secret;
  for (const auto& [key, value] : secret["data"].members()) blank.set({"data", key}, to_base64("{}"));
  return blank;
}

}  // namespace

// What is propagated follows from the manager's job alone, and never from what a worker claims to need.
std::vector<Step> propagation(const Context& c, const Cluster& worker) {
  std::vector<Step> steps;
  if (worker.is_manager() || c.route == nullptr || c.route->find(worker.name) == nullptr) return steps;
  for (const auto& [kind, name] : adapter::references(c.job)) {
    const Json source = c.on_manager(kind, name);
    if (!source || !worker.has_synced(kind)) continue;
    Json present = c.on_cluster(worker, kind, name);
    if (is_foreign(present, *c.manager)) present = nullptr;
    const Json wanted = make_propagated_copy(c, source, present);
    if (wanted == present) continue;
    const kube::Resource& resource = propagated_resource(kind);
    const std::string why = "the job needs the " + kind + " " + name;
    if (present && (!present["immutable"].boolean() || have_same_data(wanted, present))) {
      steps.push_back(on_worker(Action::kPropagate, worker, kube::update(resource, present, wanted), why));
      continue;
    }
    // An immutable original was deleted and made again. As on one cluster, pods that have the old data keep
    // it.
    if (present) steps.push_back(on_worker(Action::kPropagate, worker, kube::remove(resource, present), ""));
    steps.push_back(on_worker(Action::kPropagate, worker,
                              kube::create(resource, make_propagated_copy(c, source, {})), why));
    steps.back().fetches_data = is_snapshot_part(kind, name);
  }
  return steps;
}

// Without this, a job whose objects the worker will not take would evict others there again and again.
std::vector<Step> propagation_dry_run(const Context& c, const Cluster& worker) {
  std::vector<Step> steps;
  for (const Step& real : propagation(c, worker)) {
    const kube::Request& create = real.request;
    const Json present = c.on_cluster(worker, create.resource.kind, create.key.name);
    if (present && !is_foreign(present, *c.manager)) continue;
    Step step = on_worker(Action::kPropagate, worker, kube::dry_run(create), "");
    if (!real.fetches_data) step.expected.object = create.body;
    if (create.resource == kube::kSecrets) step.request.body = without_values(create.body);
    steps.push_back(std::move(step));
  }
  return steps;
}

// `rayferry submit` creates the job first, so that each part has an owner from the start.
Reason find_missing_code(const Context& c) {
  const std::vector<std::string> parts = snapshot_parts(c.job);
  if (parts.empty()) return {};
  if (!c.manager->has_synced(kSnapshotsWatch)) return reason::kCodeUnreadable();
  WallTime last_arrival = kube::created(c.job);
  std::string missing;
  for (const std::string& name : parts) {
    const Json part = c.on_manager(kube::kConfigMaps.kind, name);
    part ? void(last_arrival = std::max(last_arrival, kube::created(part))) : void(missing = name);
  }
  if (missing.empty()) return {};
  return c.wall > last_arrival + kTimeForNextPart ? reason::kCodeMissing(missing) : reason::kCodeOnItsWay();
}

Plan decide_unneeded(const std::vector<Copy>& copies, WallTime now) {
  Plan plan;
  for (const auto& [worker, copy] : copies) {
    const Duration left = kube::created(copy) + kTimeForJobToFollow - now;
    plan.requeue.within(left);
    if (left > 0s || kube::deleting(copy)) continue;
    const kube::Request request = kube::remove(propagated_resource(copy["kind"].str()), copy);
    plan.steps.push_back(on_worker(Action::kRemove, *worker, request, "no job on the worker needs it"));
  }
  return plan;
}

}  // namespace rayferry::dispatcher
