#include "dispatcher/fleet/access.h"

#include "base/base64.h"
#include "base/text.h"

namespace rayferry::dispatcher {
namespace {

const Json& source(const Json& multikueue_cluster) {
  return multikueue_cluster["spec"]["clusterSource"]["kubeConfig"];
}

Access refused(std::string reason, const std::string& message) {
  return {.failure = {Health::kInactive, std::move(reason), printable(message)}};
}

Access accepted(kubeconfig::Vetted vetted) {
  if (vetted.connection) return {.connection = std::move(*vetted.connection)};
  return refused(vetted.insecure ? "InsecureKubeConfig" : "BadKubeConfig", vetted.connection.error());
}

}  // namespace

bool has_kubeconfig_file(const Json& multikueue_cluster) {
  return source(multikueue_cluster)["locationType"].str() == "Path";
}

std::string kubeconfig_secret(const Json& multikueue_cluster) {
  return has_kubeconfig_file(multikueue_cluster) ? "" : source(multikueue_cluster)["location"].str();
}

Access access_to(const Json& multikueue_cluster, const Json& secret, const Sight& secrets,
                 const Environment& environment) {
  if (!ClusterSettings::of(multikueue_cluster).manager_queue.empty())
    return {.connection = environment.manager};
  if (multikueue_cluster["spec"]["clusterSource"]["clusterProfileRef"]) {
    return refused("MultiKueueClusterProfileFeatureDisabled",
                   "ClusterProfiles are not supported; give the cluster a kubeconfig");
  }
  const std::string& location = source(multikueue_cluster)["location"].str();
  if (has_kubeconfig_file(multikueue_cluster)) {
    return accepted(
        kubeconfig::load_worker_file(environment.host, location, environment.options.trusted_kubeconfig_dir));
  }
  const std::string name = "Secret " + environment.options.kueue_namespace + "/" + location;
  if (!secret) {
    return refused("BadKubeConfig", name + (secrets.problem.empty() ? " is not found"
                                                                    : " cannot be read: " + secrets.problem));
  }
  const auto text = from_base64(secret["data"]["kubeconfig"].str());
  if (!text || text->empty()) return refused("BadKubeConfig", name + " has no key \"kubeconfig\"");
  return accepted(kubeconfig::load_untrusted(environment.host, *text, name));
}

}  // namespace rayferry::dispatcher
