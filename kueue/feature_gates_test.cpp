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
  const auto gates = find_feature_gates({config_map("c", "MultiKueue: false")}, {}).value();
  CHECK(!gates.multikueue);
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

TEST_CASE("each release needs its own gates in order to start with MultiKueue off") {
  const auto change = [](const std::string& gates, const Release& release) {
    return find_feature_gates({config_map("c", gates)}, {}).value().needed_change(release);
  };
  const std::string both = "MultiKueue: false, MultiKueueReuseClientConnectionConfigForWorkers: false";
  CHECK(change("MultiKueue: false", {0, 19, 2}) == "");
  CHECK(change("MultiKueue: false", {0, 20, 1}).ends_with("ForWorkers=false"));
  CHECK(change(both, {0, 19, 2}).starts_with("remove"));
  CHECK(change(both, {0, 19, 4}) == "");
  CHECK(change(both, {0, 20, 0}) == "");
  CHECK(change(both + ", MultiKueueRayInTreeAutoscaling: true", {0, 20, 0}).ends_with("Autoscaling=false"));
  CHECK(change("", {0, 20, 0}) == "");
}

TEST_CASE("the release is the tag of Kueue's image, and some releases count Ray's pods differently") {
  const auto of = [](const char* image) {
    return release_of(
        Json().set({"spec", "template", "spec", "containers"}, Json::array({Json().set("image", image)})));
  };
  CHECK(of("mirror:5000/kueue/kueue:v0.20.2-gke.1@sha256:ab") == Release{0, 20, 2});
  for (const char* image : {"kueue", "kueue:main", "kueue:v0.20", "kueue:va.b.c", "kueue@sha256:ab"})
    CHECK(!of(image));
  using Names = std::vector<std::string>;
  CHECK(jobs_counted_differently({0, 19, 0}, {0, 19, 8}).empty());
  CHECK(jobs_counted_differently({0, 19, 2}, {0, 20, 0}) == Names{"a history server"});
  CHECK(jobs_counted_differently({0, 18, 2}, {0, 19, 2}) == Names{"SidecarMode", "the autoscaler"});
}

}  // namespace
}  // namespace rayferry::kueue
