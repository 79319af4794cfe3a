#pragma once

#include <functional>
#include <optional>

#include "kube/client/api.h"
#include "kube/client/cache.h"
#include "kube/client/watch_framer.h"

namespace rayferry::kube {

// Feeds a Cache: lists, then watches from where the list ended, resumes a watch that ends, and lists again
// when the server can no longer resume it.
class Watcher {
 public:
  Watcher(Api& api, Resource resource, Selection selection, Cache& cache, std::function<void()> on_state);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  const Resource& resource() const { return resource_; }
  const Selection& selection() const { return selection_; }
  bool synced() const { return synced_; }
  const Reply* failure() const { return failure_ ? &*failure_ : nullptr; }

 private:
  using Step = void (Watcher::*)();
  struct Watch {
    Instant started;
    WatchFramer framer;
    bool open = false;
    bool advanced = false;
    Handle probation;  // Ends a failure once the watch has stayed open for a moment.
  };

  void list();
  void listed(Reply reply);
  void watch();
  void read(std::string_view bytes);
  bool apply(std::string_view line);
  void ended(const http::Response& response);
  void rejected(Reply reply);
  void fail(Reply reply, Step retry);
  void schedule(Duration delay, Step step);
  void end_watch();
  void recover();
  Reply overflow() const;

  Api& api_;
  Resource resource_;
  Selection selection_;
  Cache& cache_;
  std::function<void()> on_state_;

  bool synced_ = false;
  std::optional<Reply> failure_;
  int setbacks_ = 0;        // Since the last watch that lasted.
  bool cut_short_ = false;  // The last watch ended at once.
  std::optional<Watch> watch_;
  Handle pending_;  // The list, the watch or the pause before one of them.
};

}  // namespace rayferry::kube
