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
};

// One write, or when to look again, or neither.
struct Step {
  Step() = default;
  Step(kube::Request request) : write(std::move(request)) {}
  Step(Duration delay) : again(delay) {}

  std::optional<kube::Request> write;
  std::optional<Duration> again;
};

// These write only if there is a difference.
Step save(const kube::Resource& resource, const Json& before, const Json& after);
Step save_status(const kube::Resource& resource, const Json& before, const Json& after);

// An object, or other work under a made-up kind.
struct Task {
  std::string kind;
  kube::Key key;
  friend auto operator<=>(const Task&, const Task&) = default;
};

// Runs a task whenever its object changes, or any object that it read the last time. Tasks run in the order
// they were woken, each with one write at a time, and none before all caches are filled.
class Loop {
 public:
  using Reconcile = std::function<Step(const Task&, const View&)>;
  // Whether the readers of an object care for this change to it.
  using Matters = std::function<bool(const Json& before, const Json& after)>;

  Loop(kube::Api& api, Reconcile reconcile) : api_(api), reconcile_(std::move(reconcile)) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  const kube::Informer& watch(const kube::Resource& resource, Matters matters = {});
  void wake(const Task& task);
  // Keeps an earlier call's time, if the task has not run since.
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
