#include "e2e/harness/accounts.h"

#include "base/text.h"
#include "base/yaml.h"
#include "cli/support/permissions.h"
#include "e2e/harness/fleet/fleet.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

constexpr const char* kRbacGroup = "rbac.authorization.k8s.io";

Json subjects_naming(const std::string& account) {
  return Json::array(
      {Json::object({{"kind", "ServiceAccount"}, {"name", account}, {"namespace", fleet::kKueueNamespace}})});
}

// An API server learns of a new role or binding a moment after it has stored it.
void await_right(const fleet::Cluster& cluster, const std::string& account, const std::string& verb,
                 const kube::Resource& resource, const kube::Key& key = {}) {
  Json review = R"({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"})"_json;
  review.edit("spec")
      .set("user", join({"system:serviceaccount", fleet::kKueueNamespace, account}, ":"))
      .set("resourceAttributes", Json::object({{"verb", verb},
                                               {"group", resource.group},
                                               {"resource", resource.plural},
                                               {"namespace", key.ns},
                                               {"name", key.name}}));
  const kube::Request request =
      kube::create({"authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews"}, review);
  fleet::await(account + " to be allowed to " + verb + " " + resource.plural,
               [&] { return cluster.call(request)["status"]["allowed"].boolean(); });
}

std::vector<Json> objects_of_chart(const std::string& name, const Json& values) {
  const std::string file = fleet::write_file(fleet::scratch("helm/rbac-values.yaml"), values.dump());
  const fleet::Outcome outcome =
      helm({"template", "rayferry", std::string(SOURCE_DIR) + "/deploy/chart", "--kube-version=1.34.0",
            "--show-only=templates/" + name, "--values=" + file});
  if (outcome.status != 0) throw std::runtime_error("helm could not render the chart: " + outcome.err);
  return fleet::must(parse_yaml_documents(outcome.out));
}

}  // namespace

Account make_worker_account(const fleet::Cluster& worker, bool with_secrets) {
  const std::string name = with_secrets ? "rayferry-e2e-secrets" : "rayferry-e2e";
  auto kinds = adapter::built_in_kinds();
  kinds.push_back({.resource = fleet::kWidgets});
  auto permissions = cli::worker_permissions(kinds);
  if (!with_secrets)
    std::erase_if(permissions, [](const auto& each) { return each.resource == kube::kSecrets; });
  std::erase_if(permissions, [](const auto& each) { return each.feature == "exec"; });

  const fleet::Cluster cluster = worker.in(fleet::kKueueNamespace);
  cluster.apply(fakes::object({kRbacGroup, "v1", "ClusterRole"}, {"", name})
                    .set("rules", cli::rbac_rules(permissions)));
  cluster.apply(
      fakes::object({kRbacGroup, "v1", "ClusterRoleBinding"}, {"", name})
          .set("roleRef", Json::object({{"apiGroup", kRbacGroup}, {"kind", "ClusterRole"}, {"name", name}}))
          .set("subjects", subjects_naming(name)));
  await_right(cluster, name, "list", kueue::kWorkloads);
  return {name, cluster.token(name)};
}

Account make_manager_account(const fleet::Cluster& manager, const Json& chart_values) {
  const std::string name = "rayferry-e2e-" + short_hash(chart_values.dump());
  const fleet::Cluster cluster = manager.in(fleet::kKueueNamespace);
  // The objects get other names and no labels, so that a test can still install the chart itself.
  for (Json object : objects_of_chart("rbac.yaml", chart_values)) {
    object.erase({"metadata", "labels"}).set({"metadata", "name"}, name);
    if (object["subjects"]) object.set("subjects", subjects_naming(name));
    if (object["roleRef"]["name"] == "rayferry") object.set({"roleRef", "name"}, name);
    cluster.apply(object);
  }
  await_right(cluster, name, "list", kueue::kWorkloads);
  await_right(cluster, name, "create", kube::kLeases, {fleet::kKueueNamespace, ""});
  await_right(cluster, name, "get", kube::kConfigMaps, {"kube-system", "extension-apiserver-authentication"});
  return {name, cluster.token(name)};
}

Json rules_of_role(const std::string& name) {
  static const std::vector<Json> roles = objects_of_chart("users.yaml", Json::object());
  return (*std::ranges::find(roles, name, kube::name))["rules"];
}

fleet::Outcome helm(std::vector<std::string> args, const std::string& kubeconfig) {
  args.insert(args.begin(), "helm");
  return fleet::run({args, {{"HOME", fleet::scratch("helm")}, {"KUBECONFIG", kubeconfig}}});
}

}  // namespace rayferry::scenarios
