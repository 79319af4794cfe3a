#include <iostream>

#include "base/base64.h"
#include "e2e/fakes/kueue.h"
#include "e2e/harness/fleet/crds.h"
#include "e2e/harness/fleet/kueue.h"

namespace rayferry::fleet {
namespace {

constexpr const char* kUsage = R"(Usage: prepare crds KUBECONFIG
       prepare kueue KUBECONFIG TLS-DIR

For a cluster of hack/nodes. The first installs the CRDs: those of CRD_DIR, or else small ones. The second is the
stand-in for Kueue. It serves its webhooks on 127.0.0.1:9443, at any path, until it is stopped.
)";

// The AdmissionReview, with its response in place of its request.
Json answered(Json review) {
  const Json request = review["request"];
  const Json& type = request["resource"];
  const auto admitted = fakes::admit(
      {type["group"].str(), type["version"].str(), request["kind"]["kind"].str(), type["resource"].str()},
      request["oldObject"], request["object"]);
  Json response = Json::object({{"uid", request["uid"]}, {"allowed", static_cast<bool>(admitted)}});
  if (!admitted) {
    response.set({"status", "message"}, admitted.error());
  } else if (*admitted != request["object"]) {
    Json patch;
    for (const auto& [key, value] : admitted->members()) {
      patch.push(Json::object({{"op", "add"}, {"path", "/" + key}, {"value", value}}));
    }
    response.set("patchType", "JSONPatch").set("patch", to_base64(patch.dump()));
  }
  return review.erase("request").set("response", response);
}

void serve_webhook(const http::Request& request, const std::shared_ptr<http::Responder>& responder) {
  const auto review = Json::parse(request.body);
  if (!review) return responder->send({.status = 400, .body = review.error()});
  responder->send(
      {.status = 200, .headers = {{"Content-Type", "application/json"}}, .body = answered(*review).dump()});
}

void stand_in_for_kueue(const Cluster& cluster, const std::string& tls_dir) {
  const auto server = must(loop().serve({"127.0.0.1:9443", tls_dir}, serve_webhook));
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
      stand_in_for_kueue(Cluster("the cluster", args[1]), args[2]);
    } else {
      std::cerr << kUsage;
      return 2;
    }
  } catch (const std::exception& error) {
    std::cerr << "prepare: " << error.what() << '\n';
    return 1;
  }
}
