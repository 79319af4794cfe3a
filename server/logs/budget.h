#pragma once

#include "kube/client/api.h"
#include "server/logs/tail.h"

namespace rayferry::server {

// Keeps the total size of the log tails on one worker within a budget. It remembers only that total, and
// lists the copies again when the total is over the budget or out of date.
class TailBudget {
 public:
  explicit TailBudget(std::function<bool(const Json& copy)> is_ours, std::size_t bytes = kTailBudgetBytes)
      : is_ours_(std::move(is_ours)), bytes_(bytes) {}
  TailBudget(const TailBudget&) = delete;
  TailBudget& operator=(const TailBudget&) = delete;

  // Counts a tail that has just been saved on that worker.
  void charge(kube::Api& api, std::size_t cost);

 private:
  void on_listed(kube::Api& api, const kube::Reply& reply);
  void drop_next(kube::Api& api);
  void give_up(const kube::Api& api, const kube::Reply& reply);

  std::function<bool(const Json&)> is_ours_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  Instant trusted_until_ = Instant::min();
  // This is a time and not a flag, since no answer comes once the worker's client has been replaced.
  Instant busy_until_ = Instant::min();
  std::vector<TailEntry> tails_;  // These are the tails listed so far, and later those left to drop.
  Handle request_;
};

}  // namespace rayferry::server
