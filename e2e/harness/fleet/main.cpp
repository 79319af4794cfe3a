#include <iostream>
#include <optional>

#include "base/text.h"
#include "e2e/fakes/ray/runner.h"
#include "e2e/harness/fleet/fleet.h"

namespace rayferry::fleet {
namespace {

constexpr const char* kUsage = R"(Usage: fleet [RUN-TIME]

Starts the clusters manager, w1 and w2 on loopback, prints FLEET_KUBECONFIGS=MANAGER,W1,W2 and serves until it
is stopped. A job runs for RUN-TIME, such as 5s, unless its annotations say otherwise.

  CRD_DIR       a folder with kueue-v0.19.2/ and kuberay-v1.7.0/, in place of the small CRDs
  KUEUE_BIN     the real Kueue, in place of the fake
  KUBERAY_BIN   the real KubeRay, and with it the real Job controller, on scripted pods
  RAY_BIN       the program `ray`: RayJobs then really run, and take as long as they take
)";

void serve(std::optional<Duration> run_time) {
  auto options = usual_clusters();
  for (auto& cluster : options) cluster.default_run_time = run_time;
  Fleet fleet(options);
  std::list<ray::RealRunner> runners;
  if (const std::string program = env("RAY_BIN"); !program.empty()) {
    for (auto& local : fleet.clusters()) runners.emplace_back(local, program);
  }

  bool stopped = false;
  const Handle signals = loop().on_stop_signal([&] { stopped = true; });
  std::vector<std::string> kubeconfigs;
  for (const auto& local : fleet.clusters()) kubeconfigs.push_back(local.cluster().kubeconfig_file());
  std::cout << "FLEET_KUBECONFIGS=" << join(kubeconfigs, ",") << '\n' << std::flush;
  loop().run_until([&] { return stopped; });
}

}  // namespace
}  // namespace rayferry::fleet

int main(int argc, char** argv) {
  using namespace rayferry;
  const auto run_time = parse_duration(argc == 2 ? argv[1] : "");
  if (argc > 1 && !run_time) {
    std::cerr << fleet::kUsage;
    return 2;
  }
  try {
    fleet::serve(run_time ? std::optional(*run_time) : std::nullopt);
  } catch (const std::exception& error) {
    std::cerr << "fleet: " << error.what() << '\n';
    return 1;
  }
}
