#include "kueue/feature_gates.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/yaml.h"
#include "kube/meta/object.h"

namespace rayferry::kueue {
namespace {

// Kueue refuses to start if this gate is on and MultiKueue is off, and also if it does not know the gate.
constexpr const char* kReuseGate = "MultiKueueReuseClientConnectionConfigForWorkers";
constexpr Release kKnowsReuseGate{0, 19, 4};
constexpr Release kHasReuseGateOn{0, 20, 0};

// The result is null if the ConfigMap holds no Configuration of Kueue's.
Json configuration_in(const Json& config_map) {
  for (const auto& [file, text] : config_map["data"].members()) {
    const auto document = parse_yaml(text.str());
    if (document && (*document)["apiVersion"].str().starts_with("config.kueue.x-k8s.io/")) return *document;
  }
  return {};
}

const Json& pod_of(const Json& deployment) { return deployment["spec"]["template"]["spec"]; }

bool mounts(const Json& deployment, const Json& config_map) {
  return std::ranges::any_of(pod_of(deployment)["volumes"].items(), [&](const Json& volume) {
    return volume["configMap"]["name"] == kube::name(config_map);
  });
}

// The result is null if no container has the flag.
Json gates_in_flags(const Json& deployment) {
  Json gates;
  for (const Json& container : pod_of(deployment)["containers"].items()) {
    std::vector<Json> words = container["command"].items();
    words.insert(words.end(), container["args"].items().begin(), container["args"].items().end());
    for (std::size_t i = 0; i < words.size(); ++i) {
      auto [flag, list] = cut(words[i].str(), "=");
      if (flag != "--feature-gates" && flag != "-feature-gates") continue;
      if (list.empty() && i + 1 < words.size()) list = words[i + 1].str();
      for (const std::string& pair : split(list, ',')) {
        const auto [gate, text] = cut(pair, "=");
        const std::string value = lower(trim(text));
        gates.set(trim(gate), value != "false" && value != "f" && value != "0");
      }
    }
  }
  return gates;
}

FeatureGates read_gates(const Json& gates, std::string source, const Json& deployment = {}) {
  return {std::move(source), gates["MultiKueue"].boolean(true), gates, release_of(deployment)};
}

}  // namespace

std::string FeatureGates::how_to_switch_off() const {
  const std::string both = fmt::format("the feature gates MultiKueue=false and {}=false", kReuseGate);
  if (!release) return "the feature gate MultiKueue=false, or from Kueue v0.20 on " + both + ",";
  return *release >= kHasReuseGateOn ? both : "the feature gate MultiKueue=false";
}

std::string FeatureGates::needed_change(const Release& with) const {
  if (given[kReuseGate] && with < kKnowsReuseGate)
    return fmt::format("remove the feature gate {}", kReuseGate);
  if (multikueue) return "";
  for (const auto& [gate, is_on_by_default] :
       {std::pair(kReuseGate, with >= kHasReuseGateOn), std::pair("MultiKueueRayInTreeAutoscaling", false)}) {
    if (given[gate].boolean(is_on_by_default)) return fmt::format("set the feature gate {}=false", gate);
  }
  return "";
}

std::optional<FeatureGates> find_feature_gates(const std::vector<Json>& config_maps,
                                               const std::vector<Json>& deployments) {
  std::optional<FeatureGates> unmounted;
  for (const Json& config_map : config_maps) {
    const Json configuration = configuration_in(config_map);
    if (!configuration) continue;
    const FeatureGates gates =
        read_gates(configuration["featureGates"], "ConfigMap " + kube::key(config_map).str());
    for (const Json& deployment : deployments) {
      if (!mounts(deployment, config_map)) continue;
      const Json flags = gates_in_flags(deployment);
      return flags ? read_gates(flags, "Deployment " + kube::key(deployment).str(), deployment)
                   : read_gates(gates.given, gates.source, deployment);
    }
    // If it is unknown which of several is in use, the unsafe one counts.
    if (!unmounted || gates.multikueue) unmounted = gates;
  }
  return unmounted;
}

}  // namespace rayferry::kueue
