#include "dispatcher/model/job_settings.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dispatcher/model/names.h"
#include "kube/meta/object.h"

namespace rayferry::dispatcher {

Wishes Wishes::of(const Json& job) {
  Wishes wishes;
  for (const auto& [key, value] : job["metadata"]["annotations"].members()) {
    if (!key.starts_with("rayferry.io/")) continue;
    const std::string_view text = trim(value.str());
    std::string problem;
    if (key == kClusters) {
      wishes.clusters = split(text, ',');
      if (wishes.clusters.empty()) problem = "it names no cluster";
    } else if (key == kClusterSelector) {
      auto selector = kube::Selector::parse(text);
      if (selector) wishes.selector = std::move(*selector);
      if (!selector) problem = selector.error();
    } else if (key == kOnWorkerLost) {
      // A slip of the pen on a running job errs on the side of not running it twice.
      wishes.wait_for_lost_worker = text != "retry";
      if (text != "retry" && text != "wait") problem = "expected retry or wait, not " + in_quotes(text);
    } else if (key == kKeepFinished) {
      const auto duration = parse_duration(text);
      if (duration) wishes.keep_finished = *duration;
      if (!duration) problem = duration.error();
    } else if (!is_record(key) && !is_mark(key)) {
      problem = "a job can have clusters, cluster-selector, on-worker-lost and keep-finished";
    }
    if (!problem.empty())
      wishes.problem = fmt::format("the annotation {} is wrong: {}", printable(key), problem);
  }
  return wishes;
}

}  // namespace rayferry::dispatcher
