#include "dispatcher/model/retention.h"

#include "dispatcher/model/job_settings.h"

namespace rayferry::dispatcher {

Duration keep_time(const Json& job, const Options& options) {
  return JobSettings::of(job).keep_finished.value_or(options.keep_finished);
}

WallTime kept_until(const adapter::Kind& kind, const Json& job, const Options& options) {
  const Duration keep = keep_time(job, options);
  if (keep == 0s || kind.is_invalid(job)) return {};
  // It is the copy that carries out the job's own time to live, so the copy must stay at least that long.
  const std::chrono::seconds time_to_live(
      std::clamp<std::int64_t>(kind.time_to_live.of(job).integer(), 0, INT32_MAX));
  return adapter::end_time(job) + std::min<Duration>(std::max<Duration>(keep, time_to_live), 24h * 365 * 100);
}

std::string kept_until_label(WallTime time) {
  return std::to_string(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count());
}

}  // namespace rayferry::dispatcher
