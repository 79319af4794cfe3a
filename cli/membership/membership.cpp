#include "cli/membership/membership.h"

#include <set>

#include "base/base64.h"
#include "base/text.h"
#include "base/yaml.h"
#include "dispatcher/model/options.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

constexpr std::string_view kJoinLabel = "rayferry.io/made-by";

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
      {{"roleRef",
        Json::object({{"apiGroup", kube::kClusterRoles.group}, {"kind", "ClusterRole"}, {"name", account}})},
       {"subjects",
        Json::array({Json::object(
            {{"kind", "ServiceAccount"}, {"name", account}, {"namespace", worker_namespace}})})}});
  const Json token = Json()
                         .set("type", "kubernetes.io/service-account-token")
                         .set({"metadata", "annotations", "kubernetes.io/service-account.name"}, account);
  return {manifest(kube::kServiceAccounts, {worker_namespace, account}),
          manifest(kube::kClusterRoles, {"", account}, Json().set("rules", rbac_rules(permissions))),
          manifest(kube::kClusterRoleBindings, {"", account}, binding),
          manifest(kube::kSecrets, {worker_namespace, account + "-token"}, token)};
}

Manifest Membership::secret(const Json& kubeconfig) const {
  return manifest(kube::kSecrets, {manager_namespace, prefixed(name)},
                  Json().set({"data", "kubeconfig"}, to_base64(to_yaml(kubeconfig))));
}

Manifest Membership::cluster(const Json& labels, const Json& annotations) const {
  Json body = kueue::MultiKueueCluster::of_secret(prefixed(name));
  if (labels) body.set({"metadata", "labels"}, labels);
  if (annotations) body.set({"metadata", "annotations"}, annotations);
  return manifest(kueue::kMultiKueueClusters, {"", name}, body);
}

bool made_by_join(const Json& object) { return kube::label(object, kJoinLabel) == "join"; }

Json worker_kubeconfig(const std::string& name, const std::string& server, const std::string& tls_server_name,
                       const std::string& ca_bundle, const std::string& token) {
  Json cluster = Json().set("server", server);
  if (!ca_bundle.empty()) cluster.set("certificate-authority-data", to_base64(ca_bundle));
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
  for (const Json& object : checks) {
    const kueue::AdmissionCheck check(object);
    if (either_mode.serves(check.controller_name())) names.insert(check.config_name());
  }
  names.erase("");
  if (names.empty()) {
    for (const Json& config : configs) names.insert(kube::name(config));
  }
  return {names.begin(), names.end()};
}

std::vector<kueue::AdmissionCheck> reporting_checks(const std::vector<Json>& checks,
                                                    const std::vector<std::string>& configs) {
  std::vector<kueue::AdmissionCheck> ours, multikueues;
  for (const Json& object : checks) {
    const kueue::AdmissionCheck check(object);
    if (std::ranges::count(configs, check.config_name()) == 0) continue;
    if (check.controller_name() == dispatcher::kOurController) ours.push_back(check);
    if (check.controller_name() == kueue::kMultiKueueController && check.is_served())
      multikueues.push_back(check);
  }
  // In the default mode, nobody may be serving MultiKueue's checks.
  return ours.empty() ? multikueues : ours;
}

Report report_on(const kueue::AdmissionCheck& check, const std::string& worker) {
  const auto unusable = kueue::UnusableClusters::parse(check.message());
  if (std::ranges::count(unusable.inactive, worker) > 0) return Report::kInactive;
  return check.is_active() && std::ranges::count(unusable.missing, worker) == 0 ? Report::kActive
                                                                                : Report::kNone;
}

bool includes_worker(const Json& config, const std::string& worker, const Json& labels) {
  const Json& wanted = config["metadata"]["annotations"][dispatcher::kClusterSelector];
  const auto selector = kube::Selector::parse(wanted.str());
  return (wanted && selector && selector->matches(labels)) ||
         std::ranges::count(kueue::MultiKueueConfig(config).clusters(), worker) > 0;
}

Manifest with_worker(Json config, const std::string& config_name, const std::string& worker,
                     const Json& labels) {
  if (!config) config = manifest(kueue::kMultiKueueConfigs, {"", config_name}).object;
  if (includes_worker(config, worker, labels)) return {kueue::kMultiKueueConfigs, config};
  std::vector<std::string> names = kueue::MultiKueueConfig(config).clusters();
  names.push_back(worker);
  return {kueue::kMultiKueueConfigs, kueue::MultiKueueConfig(config).with_clusters(names)};
}

}  // namespace rayferry::cli
