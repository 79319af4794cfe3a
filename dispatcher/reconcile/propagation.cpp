#include "dispatcher/reconcile/propagation.h"

#include "adapter/pods.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/reconcile/decision.h"

namespace rayferry::dispatcher {
namespace {

// It is created before the job copy that needs it. Should it go too early, that job brings it back.
constexpr Duration kTimeForJobToFollow = 5s;

}  // namespace

const kube::Resource& travelling_resource(const std::string& kind) {
  return kind == kube::kSecrets.kind ? kube::kSecrets : kube::kConfigMaps;
}

bool have_same_data(const Json& a, const Json& b) {
  return a["data"].members() == b["data"].members() && a["binaryData"].members() == b["binaryData"].members();
}

// What travels follows from the manager's job alone, never from what a worker claims to need.
std::vector<Step> provisions(const Decision& d, const Cluster& worker) {
  std::vector<Step> steps;
  if (worker.is_manager() || d.route == nullptr || d.route->find(worker.name) == nullptr) return steps;
  for (const auto& [kind, name] : adapter::references(d.job)) {
    const Json source = d.neighbour(kind, name);
    if (!source || !worker.knows(kind)) continue;
    Json present = d.travelled(worker, kind, name);
    if (is_foreign(present, *d.manager)) present = nullptr;
    const Json wanted = claimed(make_travelling_copy(source, present, *d.options), *d.manager);
    if (wanted == present) continue;
    const kube::Resource& resource = travelling_resource(kind);
    const std::string why = "the job needs the " + kind + " " + name;
    if (present && (!present["immutable"].boolean() || have_same_data(wanted, present))) {
      steps.push_back(on_worker(Action::kProvide, worker, kube::update(resource, present, wanted), why));
      continue;
    }
    // The original was deleted and made again. As on one cluster, pods that have the old data keep it.
    if (present) steps.push_back(on_worker(Action::kProvide, worker, kube::remove(resource, present), ""));
    const Json fresh = claimed(make_travelling_copy(source, {}, *d.options), *d.manager);
    steps.push_back(on_worker(Action::kProvide, worker, kube::create(resource, fresh), why));
  }
  return steps;
}

Plan decide_unneeded(const std::vector<Copy>& copies, WallTime now) {
  Plan plan;
  for (const auto& [worker, copy] : copies) {
    if (const WallTime due = kube::created(copy) + kTimeForJobToFollow; due > now) {
      plan.look_again(due - now);
    } else if (!kube::deleting(copy)) {
      plan.steps.push_back(on_worker(Action::kRemove, *worker,
                                     kube::remove(travelling_resource(copy["kind"].str()), copy),
                                     "no job there needs it"));
    }
  }
  return plan;
}

}  // namespace rayferry::dispatcher
