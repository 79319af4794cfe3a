#include "cli/support/permissions.h"

#include <algorithm>

#include "kueue/names.h"

namespace rayferry::cli {

std::vector<Permission> worker_permissions(const std::vector<adapter::Kind>& kinds) {
  const std::vector<std::string> manage{"get", "list", "watch", "create", "patch", "delete"};
  std::vector<Permission> all{{"", kueue::kWorkloads, "", manage},
                              {"", kueue::kWorkloads, "status", {"patch"}}};
  for (const adapter::Kind& kind : kinds) all.push_back({"", kind.resource, "", manage});
  const auto is_served = [&](const kube::Resource& resource) {
    return std::ranges::count(kinds, resource, &adapter::Kind::resource) > 0;
  };
  // A job's host or children are read even where their kind is not dispatched.
  const auto uses_hosts = [](const adapter::Kind& kind) {
    return kind.host.is_single() || kind.stranded_children;
  };
  if (const kube::Resource& hosts = adapter::host_kind().resource;
      !is_served(hosts) && std::ranges::any_of(kinds, uses_hosts))
    all.push_back({"", hosts, "", {"get", "list", "watch"}});
  for (const adapter::Kind& kind : kinds) {
    if (kind.stranded_children && !is_served(kind.stranded_children->resource))
      all.push_back({"services", kind.stranded_children->resource, "", {"delete"}});
    if (kind.complete_status != nullptr) all.push_back({"interactive", kind.resource, "status", {"patch"}});
  }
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
  all.push_back({"release", kube::kDeployments, "", {"get"}, std::string(kueue::kDeploymentName)});
  all.push_back({"logs", kube::kPods, "", {"get"}});
  all.push_back({"logs", kube::kPods, "log", {"get"}});
  const kube::Resource services{"", "v1", "Service", "services"};
  all.push_back({"logs", services, "proxy", {"get"}});
  all.push_back({"dashboard", services, "proxy", {"create", "update", "delete"}});
  // Kubernetes asks for create as well from 1.35 on.
  all.push_back({"exec", kube::kPods, "exec", {"get", "create"}});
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
