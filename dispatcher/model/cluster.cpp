#include "dispatcher/model/cluster.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dispatcher/model/names.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {

ClusterSettings ClusterSettings::of(const Json& multikueue_cluster) {
  ClusterSettings settings{.labels = multikueue_cluster["metadata"]["labels"],
                           .entry_uid = kube::uid(multikueue_cluster)};
  for (const auto& [key, value] : multikueue_cluster["metadata"]["annotations"].members()) {
    const std::string_view text = trim(value.str());
    std::string_view expected;
    if (key == kTier) {
      const auto tier = parse_integer(text);
      settings.tier = tier.value_or(settings.tier);
      if (!tier) expected = "a whole number";
    } else if (key == kCordoned || key == kOutOfService) {
      (key == kCordoned ? settings.cordoned : settings.out_of_service) = text == "true";
      if (text != "true" && text != "false") expected = "true or false";
    } else if (key == kManagerQueue) {
      settings.manager_queue = text;
      if (!kube::is_object_name(text)) expected = "the name of a LocalQueue";
    }
    if (expected.empty()) continue;
    settings.problem = fmt::format("its annotation {} must be {}, not {}", key, expected, in_quotes(text));
  }
  return settings;
}

const Sight* Cluster::sight(const std::string& kind) const {
  const auto found = sights.find(kind);
  return found == sights.end() ? nullptr : &found->second;
}

bool Cluster::knows(const std::string& kind) const {
  const Sight* seen = sight(kind);
  return active() && (seen == nullptr || seen->known);
}

bool Cluster::lacks_managed_by(const adapter::Kind& kind) const {
  const Sight* seen = sight(kind.name());
  return seen != nullptr && seen->schema && !seen->schema->keeps(kind.managed_by.steps());
}

}  // namespace rayferry::dispatcher
