#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "http/client.h"

namespace rayferry::memory {

// What becomes of one request.
enum class Fate {
  kServed,
  kLostRequest,  // Never arrives. The caller sees a reset or a timeout.
  kLostReply,    // Takes effect. The caller sees a reset or a timeout.
  kLateWrite,    // Takes effect after the caller's timeout, even if the caller is gone by then.
  kConflict,     // The writer "rival" touches the object first: 409 if the request has a resourceVersion.
  kExpired,      // 410, for a watch or a later page of a list.
  kThrottled,    // 429 with Retry-After, no effect.
  kErrorBefore,  // 5xx, no effect.
  kErrorAfter,   // 5xx, but it takes effect.
};

enum class Partition {
  kNone,
  kRefused,  // Open connections are reset, and new ones refused.
  kSilent,   // Nothing gets through. Each exchange fails at its timeout, or when TCP gives up after 30 s.
};

// How one link misbehaves. The numbers are chances, from 0 to 1.
struct Faults {
  Duration latency = 1ms;  // Each way.
  Duration jitter = 0ms;   // Up to this much more.
  Partition partition = Partition::kNone;

  // For each request that it can befall; see Fate.
  double lost_request = 0;
  double lost_reply = 0;
  double late_write = 0;
  double conflict = 0;
  double expired = 0;
  double throttled = 0;
  double error_before = 0;
  double error_after = 0;
  // No request takes effect later than this after its timeout, whatever has delayed it.
  Duration max_lateness = 1min;
  std::chrono::seconds retry_after = 1s;

  // For each request, reply and watch event: it takes up to `max_slowness` longer.
  double slow = 0;
  Duration max_slowness = 10s;

  // For each watch event.
  double lagging_watch = 0;  // It comes up to `max_lag` late, and holds up those behind it.
  Duration max_lag = 10s;
  double cut_watch = 0;  // The connection breaks in the middle of it.
  double half_open = 0;  // From here on the watch is silent, until its own timeout.

  // Decides a request's fate in place of chance, unless it returns nothing. For tests of one exact story.
  std::function<std::optional<Fate>(const http::Request&)> script;
};

// Every fault but partitions, each with that chance.
Faults all_faults(double chance);

// A chance of 0 draws no random number.
bool happens(double chance, Clock& clock);
Duration up_to(Duration limit, Clock& clock);
Duration transit_time(const Faults& faults, Clock& clock);
Fate draw_fate(const Faults& faults, const http::Request& request, Clock& clock);
bool is_watch(const http::Request& request);
std::string_view describe(Fate fate);

}  // namespace rayferry::memory
