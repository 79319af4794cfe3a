#include "dispatcher/model/retention.h"

#include "dispatcher/model/job_settings.h"

namespace rayferry::dispatcher {

Duration keep_time(const Json& job, const Options& options) {
  return Wishes::of(job).keep_finished.value_or(options.keep_finished);
}

WallTime kept_until(const adapter::Kind& kind, const Json& job, const Options& options) {
  Duration keep = keep_time(job, options);
  if (keep == 0s || kind.is_invalid(job)) return {};
  // The copy carries out the job's own time to live, which it cannot do once it has gone.
  if (kind.deletes_itself) {
    const std::int64_t seconds = job["spec"]["ttlSecondsAfterFinished"].integer();
    keep = std::max<Duration>(keep, std::chrono::seconds(std::min<std::int64_t>(seconds, INT32_MAX)));
  }
  return adapter::end_time(job) + std::min<Duration>(keep, 24h * 365 * 100);
}

std::string kept_until_label(WallTime time) {
  return std::to_string(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count());
}

}  // namespace rayferry::dispatcher
