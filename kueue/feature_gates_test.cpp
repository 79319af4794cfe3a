#include "kueue/feature_gates.h"

#include <doctest/doctest.h>

namespace rayferry::kueue {
namespace {

Json config_map(const std::string& name, const std::string& gates) {
  const std::string text =
      "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nfeatureGates: {" + gates + "}";
  return Json().set({"metadata", "name"}, name).set({"data", "controller_manager_config.yaml"}, text);
}

Json deployment(const std::string& mounted, const std::vector<std::string>& args) {
  Json pod;
  pod.edit("volumes").push(Json().set({"configMap", "name"}, mounted));
  pod.edit("containers").push(Json().set("args", Json::strings(args)));
  return Json().set({"metadata", "name"}, "kueue").set({"spec", "template", "spec"}, pod);
}

TEST_CASE("MultiKueue is on unless Kueue's ConfigMap switches it off") {
  CHECK(!find_feature_gates({R"({"data": {"ca.crt": "{", "other": "kind: Configuration"}})"_json}, {}));
  CHECK(find_feature_gates({config_map("c", "")}, {}).value().multikueue);
  const auto gates =
      find_feature_gates({config_map("c", "MultiKueue: false, MultiKueueOrchestratedPreemption: true")}, {})
          .value();
  CHECK(!gates.multikueue);
  CHECK(gates.ordered_preemption);
  CHECK(gates.source == "ConfigMap c");
}

TEST_CASE("a flag of Kueue's Deployment switches it off too") {
  const auto is_on = [](const Json& kueue) {
    return find_feature_gates({config_map("c", "")}, {kueue}).value().multikueue;
  };
  CHECK(!is_on(deployment("c", {"--zap-log-level=2", "--feature-gates=A=true,MultiKueue=false"})));
  CHECK(!is_on(deployment("c", {"--feature-gates", "MultiKueue=False"})));
  CHECK(is_on(deployment("c", {"--feature-gates=MultiKueueClusterProfile=false"})));
  CHECK(is_on(deployment("another", {"--feature-gates=MultiKueue=false"})));
}

TEST_CASE("of several ConfigMaps the mounted one counts, or else the unsafe one") {
  const std::vector maps{config_map("backup", ""), config_map("c", "MultiKueue: false")};
  CHECK(!find_feature_gates(maps, {deployment("c", {})}).value().multikueue);
  CHECK(find_feature_gates(maps, {}).value().multikueue);
}

}  // namespace
}  // namespace rayferry::kueue
