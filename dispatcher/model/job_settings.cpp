#include "dispatcher/model/job_settings.h"

#include <algorithm>

#include "dispatcher/model/names.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {

JobSettings JobSettings::of(const Json& job) {
  JobSettings settings;
  for (const auto& [key, value] : job["metadata"]["annotations"].members()) {
    if (!key.starts_with("rayferry.io/")) continue;
    const std::string_view text = trim(value.str());
    std::string error;
    if (key == kClusters) {
      settings.clusters = split(text, ',');
      if (settings.clusters.empty()) error = "it names no cluster";
    } else if (key == kClusterSelector) {
      const auto selector = kube::Selector::parse(text);
      selector ? void(settings.selector = *selector) : void(error = selector.error());
    } else if (key == kOnWorkerLost) {
      // A typo on a running job must not make it run twice, so anything but "retry" means to wait.
      settings.wait_for_lost_worker = text != "retry";
      if (text != "retry" && text != "wait") error = "expected retry or wait, not " + in_quotes(text);
    } else if (key == kKeepFinished) {
      const auto duration = parse_duration(text);
      duration ? void(settings.keep_finished = *duration) : void(error = duration.error());
    } else if (!is_job_annotation(key) && !is_copy_annotation(key)) {
      error = "a job can have clusters, cluster-selector, on-worker-lost and keep-finished";
    }
    if (!error.empty()) settings.error = reason::kBadAnnotation(key, error);
  }
  return settings;
}

bool JobSettings::allows(const Cluster& worker) const {
  return selects(worker) && (clusters.empty() || std::ranges::count(clusters, worker.name) > 0);
}

}  // namespace rayferry::dispatcher
