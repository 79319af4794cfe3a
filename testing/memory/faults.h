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
  kLostRequest,  // The request never arrives. The caller sees a reset or a timeout.
  kLostReply,    // The request takes effect. The caller sees a reset or a timeout.
  kLateWrite,    // The request takes effect after the caller's timeout, even if the caller has gone.
  kConflict,     // The writer "rival" touches the object first: 409 if the request has a resourceVersion.
  kExpired,      // A watch, or a later page of a list, gets 410.
  kThrottled,    // The request gets 429 with Retry-After, and has no effect.
  kErrorBefore,  // The request gets 5xx, and has no effect.
  kErrorAfter,   // The request gets 5xx, but takes effect.
};

enum class Partition {
  kNone,
  kRefused,  // Open connections are reset, and new ones refused.
  kSilent,   // Nothing gets through. Each exchange fails at its timeout, or when TCP gives up after 30 s.
};

// How one link misbehaves. The numbers are chances, from 0 to 1.
struct Faults {
  Duration latency = 1ms;  // This applies in each direction.
  Duration jitter = 0ms;   // The latency may be longer by up to this much.
  Partition partition = Partition::kNone;

  // Each of these is drawn for every request that it can befall; see Fate.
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

  // This is drawn for each request, reply and watch event, which then takes up to `max_slowness` longer.
  double slow = 0;
  Duration max_slowness = 10s;

  // These are drawn for each watch event.
  double lagging_watch = 0;  // The event comes up to `max_lag` late, and holds up those behind it.
  Duration max_lag = 10s;
  double cut_watch = 0;  // The connection breaks in the middle of the event.
  double half_open = 0;  // From here on the watch is silent, until its own timeout.

  // Decides a request's fate in place of chance, unless it returns nothing. Tests of one exact sequence use
  // it.
  std::function<std::optional<Fate>(const http::Request&)> script;
};

// Returns every fault but partitions, each with that chance.
Faults all_faults(double chance);

// A chance of 0 draws no random number.
bool happens(double chance, Clock& clock);
Duration up_to(Duration limit, Clock& clock);
Duration transit_time(const Faults& faults, Clock& clock);
Fate draw_fate(const Faults& faults, const http::Request& request, Clock& clock);
bool is_watch(const http::Request& request);
std::string_view describe(Fate fate);

}  // namespace rayferry::memory
