#pragma once

#include <functional>
#include <vector>

#include "kube/client/api.h"
#include "server/logs/tail.h"

namespace rayferry::cli {

// Holds the tails on one worker to their budget. It remembers only a sum, and lists the copies when that is
// too high or too old to be trusted.
class TailBudget {
 public:
  explicit TailBudget(std::function<bool(const Json& copy)> is_ours, std::size_t bytes = kTailBudgetBytes)
      : is_ours_(std::move(is_ours)), bytes_(bytes) {}
  TailBudget(const TailBudget&) = delete;
  TailBudget& operator=(const TailBudget&) = delete;

  // A tail has been saved there.
  void charge(kube::Api& api, std::size_t cost);

 private:
  void on_listed(kube::Api& api, const kube::Reply& reply);
  void drop_next(kube::Api& api);
  void give_up(const kube::Api& api, const kube::Reply& reply);

  std::function<bool(const Json&)> is_ours_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  Instant trusted_until_ = Instant::min();
  // A time rather than a flag, since no answer comes once the worker's client has been replaced.
  Instant busy_until_ = Instant::min();
  std::vector<TailEntry> tails_;  // Those listed so far, and then those left to drop, last first.
  Handle request_;
};

}  // namespace rayferry::cli
