#include "kueue/release.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace rayferry::kueue {

std::string release_name(const Release& release) { return fmt::format("v{}", fmt::join(release, ".")); }

std::optional<Release> release_of(const Json& deployment) {
  const Json& containers = deployment["spec"]["template"]["spec"]["containers"];
  const Json& named = containers.find("name", "manager");
  const std::string_view image = cut((named ? named : containers.item(0))["image"].str(), "@").first;
  const std::vector<std::string> numbers =
      split(cut(cut(image.substr(image.rfind('/') + 1), ":v").second, "-").first, '.');
  Release release{};
  if (numbers.size() != release.size()) return std::nullopt;
  std::ranges::transform(numbers, release.begin(),
                         [](const std::string& text) { return parse_integer(text).value_or(-1); });
  return std::ranges::count(release, -1) > 0 ? std::nullopt : std::optional(release);
}

std::vector<std::string> jobs_counted_differently(const Release& a, const Release& b) {
  // Each change came with the first of its releases, and was taken back to the branches of the others.
  static const std::vector<std::pair<const char*, std::vector<Release>>> changes{
      {"GCS fault tolerance", {{0, 19, 0}, {0, 18, 2}, {0, 17, 6}}},
      {"SidecarMode", {{0, 19, 0}, {0, 18, 3}, {0, 17, 7}}},
      {"the autoscaler", {{0, 19, 0}}},
      {"a history server", {{0, 20, 0}}}};
  std::vector<std::string> jobs;
  for (const auto& [what, releases] : changes) {
    const auto has_it = [&since = releases](const Release& one) {
      return one >= since.front() || std::ranges::any_of(since, [&](const Release& other) {
               return one[1] == other[1] && one >= other;
             });
    };
    if (has_it(a) != has_it(b)) jobs.emplace_back(what);
  }
  return jobs;
}

}  // namespace rayferry::kueue
