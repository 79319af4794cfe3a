#include <filesystem>

#include "base/base64.h"
#include "base/yaml.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// A ClusterProfile says where a worker is. Only rayferry's configuration says which program gets the
// credentials.
namespace rayferry::scenarios {
namespace {

Json shell_plugin(const std::string& script) {
  return Json::object({{"apiVersion", "client.authentication.k8s.io/v1"},
                       {"command", "/bin/sh"},
                       {"args", Json::strings({"-c", script})},
                       {"interactiveMode", "Never"}});
}

TEST_SUITE("local") {
  TEST_CASE("a worker is reached through its ClusterProfile, which cannot choose the command") {
    const std::string credential = fleet::scratch("profile/credential");
    const std::string trace = fleet::scratch("profile/trace");
    const Json provider = Json::object({{"name", "ours"}, {"execConfig", shell_plugin("cat " + credential)}});
    const Json config = Json().set("access-providers", Json::array({provider}));
    Scenario s(replacing_multikueue(
        {.workers = {"w1"},
         .run = {.flags = {"--config", fleet::write_file(fleet::scratch("profile/config"), to_yaml(config))},
                 .chart_values = Json().set("config", config)}}));
    fleet::write_file(
        credential,
        Json::object({{"apiVersion", provider["execConfig"]["apiVersion"]}, {"kind", "ExecCredential"}})
            .set({"status", "token"}, s.worker_kubeconfig(s.w1)["users"].item(0)["user"]["token"])
            .dump());
    s.manager.edit(kueue::kMultiKueueClusters, "w1", [](Json& it) {
      it.set({"spec", "clusterSource"}, Json().set({"clusterProfileRef", "name"}, "w1"));
    });
    const auto says = [&](const char* text) {
      return contains(kube::condition(entry(s, "w1"), "Active")["message"].str(), text);
    };
    EVENTUALLY(says("ClusterProfile kueue-system/w1"));

    // The CRD comes while the controller runs.
    s.manager.create(fleet::must(
        parse_yaml(fleet::must(read_file(source_file("e2e/scenarios/cluster-profile-crd.yaml"))))));
    const kube::Resource& profiles = kueue::kClusterProfiles.back();
    EVENTUALLY(s.manager.serves(profiles));
    Json cluster =
        Json::object({{"server", s.w1.server()}, {"certificate-authority-data", to_base64(s.w1.ca_pem())}});
    cluster.set("exec", shell_plugin("touch " + trace));
    const auto offer = [&](const char* name) {
      const Json offered =
          Json::object({{"name", name}, {"cluster", cluster}, {"execConfig", cluster["exec"]}});
      s.manager.apply(fakes::object(profiles, {fleet::kKueueNamespace, "w1"})
                          .set({"status", "accessProviders"}, Json::array({offered})));
    };
    offer("theirs");
    EVENTUALLY(says("names none of rayferry's access-providers"));
    offer("ours");
    CHECK(running(s, s.submit()).name() == "w1");
    CHECK_FALSE(std::filesystem::exists(trace));

    cluster.erase("certificate-authority-data").set("insecure-skip-tls-verify", true);
    offer("ours");
    EVENTUALLY(says("insecure-skip-tls-verify"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
