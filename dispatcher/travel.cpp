#include "dispatcher/travel.h"

#include "adapter/pods.h"
#include "dispatcher/copies.h"
#include "dispatcher/decision.h"

namespace rayferry::dispatcher {
namespace {

// It is created before the job copy that needs it. Should it go too early, that job brings it back.
constexpr Duration kTimeForJobToFollow = 5s;

}  // namespace

const kube::Resource& travelling_resource(const std::string& kind) {
  return kind == kube::kSecrets.kind ? kube::kSecrets : kube::kConfigMaps;
}

// What travels follows from the manager's job alone, never from what a worker claims to need.
std::vector<Step> provisions(const Decision& d, const Cluster& worker) {
  std::vector<Step> steps;
  if (worker.is_manager() || d.route == nullptr || d.route->find(worker.name) == nullptr) return steps;
  for (const auto& [kind, name] : adapter::references(d.job)) {
    const Json source = d.neighbour(kind, name);
    if (!source || !worker.knows(kind)) continue;
    const Json present = d.travelled(worker, kind, name);
    const Json wanted = make_travelling_copy(source, present, *d.options);
    if (wanted == present) continue;
    const kube::Resource& resource = travelling_resource(kind);
    steps.push_back(
        on_worker(Action::kProvide, worker,
                  present ? kube::update(resource, present, wanted) : kube::create(resource, wanted),
                  "the job needs the " + kind + " " + name));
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
