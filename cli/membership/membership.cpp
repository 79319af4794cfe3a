#include "cli/membership/membership.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/base64.h"
#include "base/text.h"
#include "base/yaml.h"
#include "dispatcher/model/options.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

constexpr std::string_view kJoinLabel = "rayferry.io/made-by";
constexpr const char* kRbac = "rbac.authorization.k8s.io";

Manifest manifest(const kube::Resource& resource, const kube::Key& key, Json body = {}) {
  body.set("apiVersion", resource.api_version()).set("kind", resource.kind);
  body.set({"metadata", "name"}, key.name).set({"metadata", "labels", kJoinLabel}, "join");
  if (!key.ns.empty()) body.set({"metadata", "namespace"}, key.ns);
  return {resource, body};
}

std::string prefixed(const std::string& worker) { return "rayferry-" + worker; }

}  // namespace

std::vector<Manifest> Membership::on_worker(const std::vector<Permission>& permissions) const {
  const std::string account = prefixed(name);
  const Json binding = Json::object(
      {{"roleRef", Json::object({{"apiGroup", kRbac}, {"kind", "ClusterRole"}, {"name", account}})},
       {"subjects",
        Json::array({Json::object(
            {{"kind", "ServiceAccount"}, {"name", account}, {"namespace", worker_namespace}})})}});
  const Json token = Json()
                         .set("type", "kubernetes.io/service-account-token")
                         .set({"metadata", "annotations", "kubernetes.io/service-account.name"}, account);
  return {manifest(kube::kServiceAccounts, {worker_namespace, account}),
          manifest({kRbac, "v1", "ClusterRole", "clusterroles"}, {"", account},
                   Json().set("rules", rbac_rules(permissions))),
          manifest({kRbac, "v1", "ClusterRoleBinding", "clusterrolebindings"}, {"", account}, binding),
          manifest(kube::kSecrets, {worker_namespace, account + "-token"}, token)};
}

Manifest Membership::secret(const Json& kubeconfig) const {
  return manifest(kube::kSecrets, {manager_namespace, prefixed(name)},
                  Json().set({"data", "kubeconfig"}, to_base64(to_yaml(kubeconfig))));
}

Manifest Membership::cluster(const Json& labels, const Json& annotations) const {
  Json body = Json().set({"spec", "clusterSource", "kubeConfig"},
                         Json::object({{"locationType", "Secret"}, {"location", prefixed(name)}}));
  if (labels) body.set({"metadata", "labels"}, labels);
  if (annotations) body.set({"metadata", "annotations"}, annotations);
  return manifest(kueue::kMultiKueueClusters, {"", name}, body);
}

bool made_by_join(const Json& object) { return kube::label(object, kJoinLabel) == "join"; }

Json worker_kubeconfig(const std::string& name, const std::string& server, const std::string& tls_server_name,
                       const std::string& authority, const std::string& token) {
  Json cluster = Json().set("server", server);
  if (!authority.empty()) cluster.set("certificate-authority-data", to_base64(authority));
  if (!tls_server_name.empty()) cluster.set("tls-server-name", tls_server_name);
  const auto named = [&](std::string_view field, const Json& value) {
    return Json::array({Json().set("name", name).set(field, value)});
  };
  return Json::object({{"apiVersion", "v1"},
                       {"kind", "Config"},
                       {"clusters", named("cluster", cluster)},
                       {"users", named("user", Json().set("token", token))},
                       {"contexts", named("context", Json::object({{"cluster", name}, {"user", name}}))},
                       {"current-context", name}});
}

std::vector<std::string> configs_in_use(const std::vector<Json>& checks, const std::vector<Json>& configs) {
  const dispatcher::Options either_mode{.replace_multikueue = true};
  std::set<std::string> names;
  for (const Json& check : checks) {
    if (either_mode.serves(check["spec"]["controllerName"].str()))
      names.insert(check["spec"]["parameters"]["name"].str());
  }
  names.erase("");
  if (names.empty()) {
    for (const Json& config : configs) names.insert(kube::name(config));
  }
  return {names.begin(), names.end()};
}

std::vector<Json> reporting_checks(const std::vector<Json>& checks, const std::vector<std::string>& configs) {
  std::vector<Json> ours;
  std::vector<Json> multikueues;
  for (const Json& check : checks) {
    if (std::ranges::count(configs, check["spec"]["parameters"]["name"].str()) == 0) continue;
    const std::string& controller = check["spec"]["controllerName"].str();
    if (controller == dispatcher::kOurController) ours.push_back(check);
    if (controller == kueue::kMultiKueueController && kube::condition(check, "Active"))
      multikueues.push_back(check);
  }
  // In the default mode, MultiKueue's may be served by nobody.
  return ours.empty() ? multikueues : ours;
}

Report report_on(const Json& check, const std::string& worker) {
  const Json& active = kube::condition(check, "Active");
  const auto lists = [&](std::string_view heading) {
    return std::ranges::count(split(cut(cut(active["message"].str(), heading).second, "]").first, ' '),
                              worker) > 0;
  };
  if (lists("Inactive clusters: [")) return Report::kInactive;
  return active["status"] == "True" && !lists("Missing clusters: [") ? Report::kActive : Report::kNone;
}

Manifest with_worker(Json config, const std::string& config_name, const std::string& worker,
                     const Json& labels) {
  if (!config) config = manifest(kueue::kMultiKueueConfigs, {"", config_name}).object;
  const Json wanted = config["metadata"]["annotations"][dispatcher::kClusterSelector];
  const auto selector = kube::Selector::parse(wanted.str());
  const bool selected = wanted && selector && selector->matches(labels);
  if (!selected && std::ranges::count(config["spec"]["clusters"].items(), Json(worker)) == 0) {
    config.edit({"spec", "clusters"}).push(worker);
  }
  return {kueue::kMultiKueueConfigs, config};
}

Json without_worker(Json config, const std::string& worker) {
  std::erase(config.edit({"spec", "clusters"}).edit_items(), Json(worker));
  return config;
}

}  // namespace rayferry::cli
