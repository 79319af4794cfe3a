#pragma once

#include <optional>

#include "base/chrono.h"

namespace rayferry::http {

// A connection whose peer has vanished looks just like a quiet one. A Liveness decides when to send a ping,
// and when to give up on its answer.
class Liveness {
 public:
  explicit Liveness(Instant now) : ping_at_(now + kPingWhenQuiet) {}

  // Any bytes from the peer show that it is alive.
  void heard(Instant now) { *this = Liveness(now); }
  void requested(Instant now) { ping_at_ = std::min(ping_at_, now + kPingWhenUnanswered); }
  void pinged(Instant now) { pinged_at_ = now; }

  bool needs_ping(Instant now) const { return !pinged_at_ && now >= ping_at_; }
  bool is_dead(Instant now) const { return pinged_at_ && now >= *pinged_at_ + kPingTimeout; }

 private:
  // These two are client-go's values.
  static constexpr Duration kPingWhenQuiet = 30s;
  static constexpr Duration kPingTimeout = 15s;
  static constexpr Duration kPingWhenUnanswered = 1s;

  Instant ping_at_;
  std::optional<Instant> pinged_at_;
};

}  // namespace rayferry::http
