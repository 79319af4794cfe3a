#include "dispatcher/model/cluster.h"

#include "dispatcher/model/names.h"
#include "dispatcher/reason/reasons.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {

ClusterSettings ClusterSettings::of(const Json& multikueue_cluster) {
  ClusterSettings settings{.labels = multikueue_cluster["metadata"]["labels"],
                           .entry_uid = kube::uid(multikueue_cluster)};
  for (const auto& [key, value] : multikueue_cluster["metadata"]["annotations"].members()) {
    const std::string text(trim(value.str()));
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
    if (!expected.empty()) settings.error = reason::kBadClusterAnnotation(key, expected, text);
  }
  return settings;
}

const InformerStatus* Cluster::informer(const std::string& kind) const {
  const auto found = informers.find(kind);
  return found == informers.end() ? nullptr : &found->second;
}

bool Cluster::has_synced(const std::string& kind) const {
  const InformerStatus* status = informer(kind);
  return active() && (status == nullptr || status->synced);
}

bool Cluster::lacks_managed_by(const adapter::Kind& kind) const {
  const InformerStatus* status = informer(kind.name());
  return status != nullptr && status->schema && !status->schema->keeps(kind.managed_by.steps());
}

}  // namespace rayferry::dispatcher
