#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kube/client/informer.h"

namespace rayferry::fakes {

// What a decision may look at: the cached objects of one cluster, and the time.
struct View {
  std::function<Json(const std::string& kind, const kube::Key& key)> get;
  WallTime now;
  // Unlike `get`, this does not make the task run again after a change.
  std::function<std::vector<Json>(const std::string& kind)> list;
};

// What a task does next: it writes once, or asks to run again later, or does neither.
struct NextAction {
  NextAction() = default;
  NextAction(kube::Request request) : write(std::move(request)) {}
  NextAction(Duration delay) : again(delay) {}

  std::optional<kube::Request> write;
  std::optional<Duration> again;
};

// These write only if there is a difference.
NextAction save(const kube::Resource& resource, const Json& before, const Json& after);
NextAction save_status(const kube::Resource& resource, const Json& before, const Json& after);

// A task stands for an object, or for other work under a made-up kind.
struct Task {
  std::string kind;
  kube::Key key;
  friend auto operator<=>(const Task&, const Task&) = default;
};

// Runs a task whenever its object changes, or any object that it read the last time. Tasks run in the order
// in which they were woken, each with one write at a time, and none runs before all caches have synced.
class Loop {
 public:
  using Reconcile = std::function<NextAction(const Task&, const View&)>;
  // Returns whether the readers of an object need to run again after this change to it.
  using Matters = std::function<bool(const Json& before, const Json& after)>;

  Loop(kube::Api& api, Reconcile reconcile) : api_(api), reconcile_(std::move(reconcile)) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  const kube::Informer& watch(const kube::Resource& resource, Matters matters = {});
  void wake(const Task& task);
  // If the task has not run since an earlier call, that call's time stands.
  void wake_after(const Task& task, Duration delay);

 private:
  struct Progress {
    bool woken = false;
    int failures = 0;
    std::vector<Task> read;
    std::optional<Handle> write;
    std::optional<Handle> timer;
  };

  void changed(const Task& object, bool tell_readers);
  void drain_soon();
  void drain();
  void run(const Task& task);
  void written(const Task& task, const kube::Request& request, const kube::Reply& reply);

  kube::Api& api_;
  Reconcile reconcile_;
  std::map<std::string, std::unique_ptr<kube::Informer>> informers_;
  std::map<Task, Progress> tasks_;
  std::map<Task, std::set<Task>> readers_;
  std::deque<Task> queue_;
  int writes_ = 0;
  std::optional<Handle> drain_;
};

}  // namespace rayferry::fakes
