#include "dispatcher/model/snapshot.h"

#include <fmt/core.h>

#include "adapter/pods.h"
#include "base/text.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::string_view kSnapshotPrefix = "rayferry-code-";
constexpr std::size_t kSnapshotNameBytes = kSnapshotPrefix.size() + 32;

}  // namespace

std::string snapshot_name(std::string_view archive) { return std::string(kSnapshotPrefix) + digest(archive); }

std::string part_name(const std::string& snapshot, std::size_t number) {
  return fmt::format("{}-{:02}", snapshot, number);
}

std::string_view snapshot_of_part(std::string_view name) {
  const bool is_part = name.starts_with(kSnapshotPrefix) && name.rfind('-') == kSnapshotNameBytes;
  return is_part ? name.substr(0, kSnapshotNameBytes) : "";
}

std::vector<std::string> snapshot_parts(const Json& job) {
  std::vector<std::string> parts;
  for (const auto& [kind, name] : adapter::references(job)) {
    if (is_snapshot_part(kind, name)) parts.push_back(name);
  }
  return parts;
}

}  // namespace rayferry::dispatcher
