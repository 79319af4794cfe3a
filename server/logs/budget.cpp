#include "server/logs/budget.h"

#include "adapter/ray/resources.h"
#include "base/log.h"

namespace rayferry::server {
namespace {

// Copies expire, and another replica may have led meanwhile.
constexpr Duration kTimeToTrustSum = 1h;
constexpr Duration kMaxRecountTime = 10min;
constexpr Duration kPauseAfterFailedRecount = 1min;

}  // namespace

void TailBudget::charge(kube::Api& api, std::size_t cost) {
  used_ += cost;
  const Instant now = api.clock().now();
  if (now < busy_until_ || (used_ <= bytes_ && now < trusted_until_)) return;
  busy_until_ = now + kMaxRecountTime;
  trusted_until_ = now;
  used_ = 0;
  tails_.clear();
  const auto on_item = [this](const Json& copy) {
    if (is_ours_(copy)) tails_.push_back(TailEntry::of(copy));
  };
  request_ = api.list_each(adapter::kRayJobs, {.labels = std::string(kTailSelector)}, on_item,
                           [this, &api](const kube::Reply& reply) { on_listed(api, reply); });
}

void TailBudget::on_listed(kube::Api& api, const kube::Reply& reply) {
  if (!reply.ok()) return give_up(api, reply);
  for (const TailEntry& tail : tails_) used_ += tail.cost;
  tails_ = tails_to_drop(std::move(tails_), bytes_);
  std::ranges::reverse(tails_);
  drop_next(api);
}

void TailBudget::drop_next(kube::Api& api) {
  if (tails_.empty()) {
    tails_.shrink_to_fit();
    busy_until_ = api.clock().now();
    trusted_until_ = busy_until_ + kTimeToTrustSum;
    return charge(api, 0);
  }
  request_ = api.send(drop_tail(tails_.back()), [this, &api](const kube::Reply& reply) {
    if (!reply.ok() && !reply.refused() && !reply.conflict()) return give_up(api, reply);
    // One copy that cannot be changed must not keep the others' tails from being dropped.
    used_ -= tails_.back().cost;
    tails_.pop_back();
    drop_next(api);
  });
}

void TailBudget::give_up(const kube::Api& api, const kube::Reply& reply) {
  log::warn("could not hold the saved logs to their budget", {{"reason", reply.error}});
  tails_ = std::vector<TailEntry>();
  busy_until_ = api.clock().now() + kPauseAfterFailedRecount;
}

}  // namespace rayferry::server
