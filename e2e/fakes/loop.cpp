#include "e2e/fakes/loop.h"

#include <algorithm>

#include "base/log.h"

namespace rayferry::fakes {
namespace {

constexpr int kMaxWrites = 16;
// This limit keeps a backlog from holding the thread away from its sockets.
constexpr int kTasksPerTurn = 64;

bool filled(const kube::Informer& informer) {
  return informer.synced() || (informer.failure() != nullptr && informer.failure()->code == 404);
}

}  // namespace

NextAction save(const kube::Resource& resource, const Json& before, const Json& after) {
  return before == after ? NextAction() : kube::update(resource, before, after);
}

NextAction save_status(const kube::Resource& resource, const Json& before, const Json& after) {
  return before == after ? NextAction() : kube::update_status(resource, before, after);
}

const kube::Informer& Loop::watch(const kube::Resource& resource, Matters matters) {
  kube::InformerOptions options;
  options.on_change = [this, kind = resource.kind, matters](const Json& before, const Json& after) {
    changed({kind, kube::key(after ? after : before)},
            !matters || !before || !after || matters(before, after));
  };
  options.on_state = [this] { drain_soon(); };
  return *(informers_[resource.kind] = std::make_unique<kube::Informer>(api_, resource, std::move(options)));
}

void Loop::changed(const Task& object, bool tell_readers) {
  wake(object);
  const auto readers = readers_.find(object);
  if (!tell_readers || readers == readers_.end()) return;
  for (const Task& reader : readers->second) wake(reader);
}

void Loop::wake(const Task& task) {
  Progress& progress = tasks_[task];
  if (std::exchange(progress.woken, true) || progress.write) return;
  queue_.push_back(task);
  drain_soon();
}

void Loop::wake_after(const Task& task, Duration delay) {
  Progress& progress = tasks_[task];
  if (!progress.timer) progress.timer = api_.clock().after(delay, [this, task] { wake(task); });
}

void Loop::drain_soon() {
  if (!drain_ && !queue_.empty() && writes_ < kMaxWrites)
    drain_ = api_.clock().after({}, [this] { drain(); });
}

void Loop::drain() {
  const bool ready = std::ranges::all_of(informers_, [](const auto& entry) { return filled(*entry.second); });
  for (int i = 0; ready && i < kTasksPerTurn && !queue_.empty() && writes_ < kMaxWrites; ++i) {
    const Task task = std::move(queue_.front());
    queue_.pop_front();
    run(task);
  }
  drain_.reset();
  if (ready) drain_soon();
}

void Loop::run(const Task& task) {
  Progress& progress = tasks_[task];
  if (progress.write) return;  // The task is queued again after the reply.
  progress.woken = false;
  progress.timer.reset();
  for (const Task& object : std::exchange(progress.read, {})) {
    const auto readers = readers_.find(object);
    readers->second.erase(task);
    if (readers->second.empty()) readers_.erase(readers);
  }
  const auto get = [&](const std::string& kind, const kube::Key& key) {
    const Task object{kind, key};
    if (object != task && readers_[object].insert(task).second) progress.read.push_back(object);
    const auto informer = informers_.find(kind);
    return informer == informers_.end() ? Json() : informer->second->get(key);
  };
  const auto list = [this](const std::string& kind) { return informers_.at(kind)->all(); };
  const NextAction step = reconcile_(task, {get, api_.clock().wall(), list});

  if (step.again) wake_after(task, *step.again);
  if (step.write) {
    ++writes_;
    progress.write = api_.send(*step.write, [this, task, request = *step.write](kube::Reply reply) {
      written(task, request, reply);
    });
  } else if (!progress.woken && !progress.timer && progress.read.empty()) {
    tasks_.erase(task);
  }
}

void Loop::written(const Task& task, const kube::Request& request, const kube::Reply& reply) {
  Progress& progress = tasks_[task];
  if (reply.ok()) {
    // The change that this makes to the cache wakes the task again.
    informers_.at(request.resource.kind)->assume(request, reply);
    progress.failures = 0;
  } else {
    const bool routine = reply.code == 409 || reply.absent();
    log::write(routine || progress.failures > 0 ? log::Level::kDebug : log::Level::kWarn,
               "a fake's write failed",
               {{"kind", request.resource.kind}, {"object", request.key.str()}, {"error", reply.error}});
    progress.timer.reset();
    wake_after(task, backoff(progress.failures++, 50ms, 5s));
  }
  // The handle is kept to the end, since it owns the arguments.
  const std::optional<Handle> finished = std::exchange(progress.write, std::nullopt);
  --writes_;
  if (progress.woken) queue_.push_back(task);
  drain_soon();
}

}  // namespace rayferry::fakes
