#include "dispatcher/fleet/access.h"

namespace rayferry::dispatcher {
namespace {

Access refused(std::string reason, const std::string& message) {
  return {.failure = {Health::kInactive, std::move(reason), printable(message)}};
}

Access accepted(kubeconfig::Vetted vetted) {
  if (vetted.connection) return {.connection = std::move(*vetted.connection)};
  return refused(vetted.insecure ? "InsecureKubeConfig" : "BadKubeConfig", vetted.connection.error());
}

}  // namespace

Access access_to(const kueue::MultiKueueCluster& entry, const Json& secret, const InformerStatus& secrets,
                 const Environment& environment) {
  if (!ClusterSettings::of(entry).manager_queue.empty()) return {.connection = environment.manager};
  if (entry.has_cluster_profile())
    return refused("MultiKueueClusterProfileFeatureDisabled",
                   "ClusterProfiles are not supported; give the cluster a kubeconfig");
  const std::string& location = entry.kubeconfig_location();
  if (entry.has_kubeconfig_file())
    return accepted(
        kubeconfig::load_worker_file(environment.host, location, environment.options.trusted_kubeconfig_dir));
  const std::string name = "Secret " + environment.options.kueue_namespace + "/" + location;
  if (!secret)
    return refused("BadKubeConfig",
                   name + (secrets.error.empty() ? " is not found" : " cannot be read: " + secrets.error));
  const std::string text = kueue::kubeconfig_in(secret);
  if (text.empty()) return refused("BadKubeConfig", name + " has no key \"kubeconfig\"");
  return accepted(kubeconfig::load_untrusted(environment.host, text, name));
}

}  // namespace rayferry::dispatcher
