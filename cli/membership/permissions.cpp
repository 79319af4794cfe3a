#include "cli/membership/permissions.h"

#include <algorithm>

#include "adapter/ray/resources.h"
#include "kueue/names.h"

namespace rayferry::cli {

std::vector<Permission> worker_permissions(const std::vector<adapter::Kind>& kinds) {
  const std::vector<std::string> manage{"get", "list", "watch", "create", "patch", "delete"};
  std::vector<Permission> all{{"", kueue::kWorkloads, "", manage},
                              {"", kueue::kWorkloads, "status", {"patch"}}};
  for (const adapter::Kind& kind : kinds) all.push_back({"", kind.resource, "", manage});
  // For a RayJob that selects its cluster, and to see whether a dashboard demands a token.
  const auto serves = [&](const kube::Resource& resource) {
    return std::ranges::count(kinds, resource, &adapter::Kind::resource) > 0;
  };
  if ((serves(adapter::kRayJobs) || serves(adapter::kRayServices)) && !serves(adapter::kRayClusters))
    all.push_back({"", adapter::kRayClusters, "", {"get", "list", "watch"}});
  if (serves(adapter::kRayServices) && !serves(adapter::kRayClusters))
    all.push_back({"services", adapter::kRayClusters, "", {"delete"}});
  if (serves(adapter::kRayJobs)) all.push_back({"interactive", adapter::kRayJobs, "status", {"patch"}});
  all.push_back({"events", kube::kEvents, "", {"list"}});
  all.push_back({"pods", kube::kPods, "", {"list"}});
  for (const auto& queues :
       {kueue::kLocalQueues, kueue::kClusterQueues, kueue::kCohorts, kueue::kResourceFlavors}) {
    all.push_back({"queues", queues, "", {"list", "watch"}});
  }
  const std::vector<std::string> copy{"list", "watch", "create", "patch", "delete"};
  all.push_back({"copying", kube::kConfigMaps, "", copy});
  all.push_back({"secrets", kube::kSecrets, "", copy});
  all.push_back({"identity", kube::kNamespaces, "", {"get"}, "kube-system"});
  all.push_back({"logs", kube::kPods, "", {"get"}});
  all.push_back({"logs", kube::kPods, "log", {"get"}});
  all.push_back({"logs", {"", "v1", "Service", "services"}, "proxy", {"get"}});
  return all;
}

Json rbac_rules(const std::vector<Permission>& permissions) {
  std::vector<Json> rules;
  for (const Permission& permission : permissions) {
    const Json groups = Json::strings({permission.resource.group});
    const Json verbs = Json::strings(permission.verbs);
    if (rules.empty() || rules.back()["apiGroups"] != groups || rules.back()["verbs"] != verbs ||
        rules.back()["resourceNames"] || !permission.name.empty()) {
      rules.push_back(Json::object({{"apiGroups", groups}, {"verbs", verbs}}));
    }
    if (!permission.name.empty()) rules.back().set("resourceNames", Json::strings({permission.name}));
    rules.back().edit("resources").push(permission.path());
  }
  return Json::array(std::move(rules));
}

}  // namespace rayferry::cli
