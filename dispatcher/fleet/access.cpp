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

std::string absence(const std::string& name, const InformerStatus& sources) {
  return name + (sources.error.empty() ? " is not found" : " cannot be read: " + sources.error);
}

// The profile says where the cluster is. Only the admin's configuration says which program runs.
Access through_profile(const std::string& name, const Json& profile, const InformerStatus& profiles,
                       const Environment& environment) {
  const std::vector<Json>& providers = environment.options.access_providers.items();
  if (providers.empty())
    return refused("BadClusterProfile", name + " needs access-providers in rayferry's configuration");
  if (!profile) return refused("BadClusterProfile", absence(name, profiles));
  for (const Json& provider : providers) {
    for (const char* list : {"accessProviders", "credentialProviders"}) {
      const Json& offered = profile["status"][list].find("name", provider["name"].str());
      if (!offered) continue;
      auto vetted =
          kubeconfig::load_profile(environment.host, offered["cluster"], provider["execConfig"], name);
      return vetted.connection ? accepted(std::move(vetted))
                               : refused("BadRestConfig", vetted.connection.error());
    }
  }
  return refused("BadClusterProfile", name + " names none of rayferry's access-providers");
}

}  // namespace

Access access_to(const kueue::MultiKueueCluster& entry, const Json& source, const InformerStatus& sources,
                 const Environment& environment) {
  if (!ClusterSettings::of(entry).manager_queue.empty()) return {.connection = environment.manager};
  if (!entry.profile_name().empty()) {
    return through_profile(
        "ClusterProfile " + environment.options.kueue_namespace + "/" + entry.profile_name(), source, sources,
        environment);
  }
  const std::string& location = entry.kubeconfig_location();
  if (entry.has_kubeconfig_file())
    return accepted(
        kubeconfig::load_worker_file(environment.host, location, environment.options.trusted_kubeconfig_dir));
  const std::string name = "Secret " + environment.options.kueue_namespace + "/" + location;
  if (!source) return refused("BadKubeConfig", absence(name, sources));
  const std::string text = kueue::kubeconfig_in(source);
  if (text.empty()) return refused("BadKubeConfig", name + " has no key \"kubeconfig\"");
  return accepted(kubeconfig::load_untrusted(environment.host, text, name));
}

}  // namespace rayferry::dispatcher
