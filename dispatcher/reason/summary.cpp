#include "dispatcher/reason/summary.h"

#include <algorithm>

#include "dispatcher/reason/reasons.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxSummaryBytes = 4000;

struct SharedReason {
  std::string reason;
  std::vector<std::string> workers;
};

}  // namespace

std::string format_summary(const WorkerReasons& reasons) {
  std::vector<SharedReason> groups;
  for (const auto& [worker, reason] : reasons) {
    const auto group = std::ranges::find(groups, reason, &SharedReason::reason);
    (group == groups.end() ? groups.emplace_back(SharedReason{reason}) : *group).workers.push_back(worker);
  }
  std::vector<std::string> parts;
  for (auto& [reason, workers] : groups) {
    const std::size_t more = workers.size() - std::min(workers.size(), kMaxNamesPerReason);
    workers.resize(workers.size() - more);
    parts.push_back(join(workers, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "") + ": " +
                    reason);
  }
  return parts.empty() ? reason::kNoWorkers().message : shorten(join(parts, "; "), kMaxSummaryBytes);
}

WorkerReasons parse_summary(const std::string& message) {
  std::vector<SharedReason> groups;
  for (const std::string& piece : split(message, ';')) {
    const auto [head, reason] = cut(piece, ": ");
    const auto [listed, more] = cut(head, " and ");
    auto workers = split(listed, ',');
    if (!reason.empty() && !workers.empty() && std::ranges::all_of(workers, kube::is_object_name) &&
        (more.empty() || more.ends_with(" more"))) {
      if (!more.empty()) workers.emplace_back(more);
      groups.push_back({std::string(reason), workers});
    } else if (groups.empty()) {
      return {};
    } else {
      // The semicolon was part of a reason.
      groups.back().reason += "; " + piece;
    }
  }
  WorkerReasons reasons;
  for (const auto& [reason, workers] : groups) {
    for (const std::string& worker : workers) reasons.emplace_back(worker, reason);
  }
  return reasons;
}

}  // namespace rayferry::dispatcher
