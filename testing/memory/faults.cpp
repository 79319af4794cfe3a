#include "testing/memory/faults.h"

namespace rayferry::memory {

Faults all_faults(double chance) {
  Faults faults{.jitter = 20ms};
  for (double* each : {&faults.lost_request, &faults.lost_reply, &faults.late_write, &faults.conflict,
                       &faults.expired, &faults.throttled, &faults.error_before, &faults.error_after,
                       &faults.slow, &faults.lagging_watch, &faults.cut_watch, &faults.half_open}) {
    *each = chance;
  }
  return faults;
}

bool happens(double chance, Clock& clock) { return chance > 0 && clock.random() < chance; }

Duration up_to(Duration limit, Clock& clock) {
  return limit > 0s ? std::chrono::duration_cast<Duration>(limit * clock.random()) : 0s;
}

Duration transit_time(const Faults& faults, Clock& clock) {
  const Duration usual = faults.latency + up_to(faults.jitter, clock);
  return happens(faults.slow, clock) ? usual + up_to(faults.max_slowness, clock) : usual;
}

Fate draw_fate(const Faults& faults, const http::Request& request, Clock& clock) {
  if (const auto scripted = faults.script ? faults.script(request) : std::nullopt) return *scripted;
  const bool writes = request.method != "GET";
  const bool resumes = is_watch(request) || request.target.find("continue=") != std::string::npos;
  const std::pair<Fate, double> chances[] = {
      {Fate::kLostRequest, faults.lost_request},
      {Fate::kLostReply, faults.lost_reply},
      {Fate::kLateWrite, writes ? faults.late_write : 0},
      {Fate::kConflict, writes && request.method != "POST" ? faults.conflict : 0},
      {Fate::kExpired, resumes ? faults.expired : 0},
      {Fate::kThrottled, faults.throttled},
      {Fate::kErrorBefore, faults.error_before},
      {Fate::kErrorAfter, writes ? faults.error_after : 0}};
  for (const auto& [fate, chance] : chances) {
    if (happens(chance, clock)) return fate;
  }
  return Fate::kServed;
}

bool is_watch(const http::Request& request) {
  return request.target.find("watch=true") != std::string::npos ||
         request.target.find("watch=1") != std::string::npos;
}

std::string_view describe(Fate fate) {
  switch (fate) {
    case Fate::kServed:
      return "sent";
    case Fate::kLostRequest:
      return "request will be lost";
    case Fate::kLostReply:
      return "reply will be lost";
    case Fate::kLateWrite:
      return "will take effect after its timeout";
    case Fate::kConflict:
      return "will lose a race";
    case Fate::kExpired:
      return "will get 410";
    case Fate::kThrottled:
      return "will get 429";
    case Fate::kErrorBefore:
      return "will get 5xx and not take effect";
    case Fate::kErrorAfter:
      return "will get 5xx but take effect";
  }
  return {};
}

}  // namespace rayferry::memory
