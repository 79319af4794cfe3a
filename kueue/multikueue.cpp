#include "kueue/multikueue.h"

#include "base/base64.h"
#include "base/text.h"

namespace rayferry::kueue {

MultiKueueConfig MultiKueueConfig::with_clusters(const std::vector<std::string>& names) const {
  return MultiKueueConfig(Json(*this).set({"spec", "clusters"}, Json::strings(names)));
}

MultiKueueCluster MultiKueueCluster::of_secret(const std::string& name) {
  const Json source = Json::object({{"locationType", "Secret"}, {"location", name}});
  return MultiKueueCluster(Json().set({"spec", "clusterSource", "kubeConfig"}, source));
}

std::string UnusableClusters::message() const {
  std::vector<std::string> parts;
  if (!missing.empty()) parts.push_back("Missing clusters: [" + join(missing, " ") + "]");
  if (!inactive.empty()) parts.push_back("Inactive clusters: [" + join(inactive, " ") + "]");
  return join(parts, ", ");
}

UnusableClusters UnusableClusters::parse(std::string_view message) {
  const auto list_after = [&](std::string_view heading) {
    return split(cut(cut(message, heading).second, "]").first, ' ');
  };
  return {list_after("Missing clusters: ["), list_after("Inactive clusters: [")};
}

std::string kubeconfig_in(const Json& secret) {
  return from_base64(secret["data"]["kubeconfig"].str()).value_or("");
}

Json with_fields_owned_by_kueue(Json workload, const std::string& field_manager) {
  static constexpr std::string_view kKueueFieldManager = "kueue-admission";
  std::vector<Json> entries = workload["metadata"]["managedFields"].items();
  const auto is_ours = [&](const Json& entry) { return entry["manager"] == field_manager; };
  const auto is_kueues = [](const Json& entry) {
    return entry["manager"] == kKueueFieldManager && entry["operation"] == "Apply" &&
           entry["subresource"] == "status";
  };
  Json handed;
  for (const Json& entry : entries) {
    for (const char* field : {"f:clusterName", "f:nominatedClusterNames"}) {
      const Json& owned = entry["fieldsV1"]["f:status"][field];
      if (owned && is_ours(entry)) handed.set({"fieldsV1", "f:status", field}, owned);
    }
  }
  if (std::erase_if(entries, is_ours) == 0) return workload;
  if (handed) {
    if (std::ranges::none_of(entries, is_kueues)) {
      entries.push_back(Json::object({{"apiVersion", workload["apiVersion"]},
                                      {"fieldsType", "FieldsV1"},
                                      {"manager", kKueueFieldManager},
                                      {"operation", "Apply"},
                                      {"subresource", "status"}}));
    }
    Json& kueues = *std::ranges::find_if(entries, is_kueues);
    kueues = merge_patched(kueues, handed);
  }
  // The API server takes an empty list to mean no change, and a list of one empty entry to mean none left.
  if (entries.empty()) entries.push_back(Json::object());
  return workload.set({"metadata", "managedFields"}, Json::array(std::move(entries)));
}

}  // namespace rayferry::kueue
