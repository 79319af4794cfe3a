#include <iostream>

#include "e2e/fakes/kueue.h"
#include "e2e/harness/fleet/crds.h"
#include "e2e/harness/fleet/kueue.h"

namespace rayferry::fleet {
namespace {

constexpr const char* kUsage = R"(Usage: prepare crds KUBECONFIG
       prepare kueue KUBECONFIG TLS-DIR

For a cluster of hack/nodes. The first installs the CRDs: those of CRD_DIR, or else small ones. The second is the
fake Kueue. It serves its webhooks on 127.0.0.1:9443, at any path, until it is stopped.
)";

void run_fake_kueue(const Cluster& cluster, const std::string& tls_dir) {
  const auto server = must(loop().serve({"127.0.0.1:9443", tls_dir}, serve_fake_kueue_webhook));
  const auto api = cluster.new_api({.field_manager = "kueue"});
  // The real Kueue waits as long for pods by default.
  const fakes::Kueue kueue(*api, {.kinds = served_job_kinds(cluster), .pods_ready_timeout = 30min});
  loop().run_until([] { return false; });
}

}  // namespace
}  // namespace rayferry::fleet

int main(int argc, char** argv) {
  using namespace rayferry::fleet;
  try {
    const std::vector<std::string> args(argv + 1, argv + argc);
    if (args.size() == 2 && args[0] == "crds") {
      const Cluster cluster("the cluster", args[1]);
      await_schemas(cluster, install_crds(cluster, default_crd_folders(), {}));
    } else if (args.size() == 3 && args[0] == "kueue") {
      run_fake_kueue(Cluster("the cluster", args[1]), args[2]);
    } else {
      std::cerr << kUsage;
      return 2;
    }
  } catch (const std::exception& error) {
    std::cerr << "prepare: " << error.what() << '\n';
    return 1;
  }
}
