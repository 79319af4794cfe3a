#include "e2e/harness/fleet/kueue.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/base64.h"
#include "base/yaml.h"
#include "e2e/fakes/kueue.h"
#include "kueue/names.h"

namespace rayferry::fleet {
namespace {

using Resources = std::vector<kube::Resource>;

struct Webhooks {
  const char* kind;
  const char* verb;  // The webhook's path starts with this.
  std::vector<std::string> operations;
  Resources resources;
};

// Registers the webhooks at the paths where the real Kueue serves them.
void register_webhooks(const Cluster& cluster, int port, const Webhooks& webhooks) {
  Json configuration = fakes::object({"admissionregistration.k8s.io", "v1", webhooks.kind}, {"", "kueue"});
  for (const auto& resource : webhooks.resources) {
    std::string group = resource.group;
    std::ranges::replace(group, '.', '-');
    Json rule = Json::object({{"apiGroups", Json::strings({resource.group})},
                              {"apiVersions", Json::strings({resource.version})},
                              {"operations", Json::strings(webhooks.operations)},
                              {"resources", Json::strings({resource.plural})}});
    if (resource == kueue::kWorkloads) rule.edit("resources").push("workloads/status");
    Json webhook = R"({"admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30})"_json;
    webhook.set("name", resource.plural + ".kueue.x-k8s.io").set("rules", Json::array({rule}));
    webhook.set({"clientConfig", "caBundle"}, to_base64(cluster.ca_pem()));
    webhook.set({"clientConfig", "url"}, fmt::format("https://127.0.0.1:{}/{}-{}-{}-{}", port, webhooks.verb,
                                                     group, resource.version, lower(resource.kind)));
    configuration.edit("webhooks").push(webhook);
  }
  cluster.apply(configuration);
}

Resources operator+(Resources a, const Resources& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Returns the response to the request in an AdmissionReview.
Json review(const Json& request) {
  const Json& type = request["resource"];
  const Json& object = request["object"];
  const auto admitted = fakes::admit(
      {type["group"].str(), type["version"].str(), request["kind"]["kind"].str(), type["resource"].str()},
      request["oldObject"], object);
  Json response = Json::object({{"uid", request["uid"]}, {"allowed", static_cast<bool>(admitted)}});
  if (!admitted) return response.set("status", Json::object({{"message", admitted.error()}}));
  Json patch;
  for (const auto& [key, value] : admitted->members()) {
    if (value != object[key])
      patch.push(Json::object({{"op", "add"}, {"path", "/" + key}, {"value", value}}));
  }
  if (patch) response.set("patchType", "JSONPatch").set("patch", to_base64(patch.dump()));
  return response;
}

class FakeKueue : public Kueue {
 public:
  FakeKueue(const ControlPlane& plane, const KueueOptions& options, const Resources& kinds)
      : server_(must(loop().serve({"127.0.0.1:0", plane.tls_dir()}, serve_fake_kueue_webhook))),
        api_(plane.cluster().new_api({.field_manager = "kueue"})),
        kueue_(*api_, {.kinds = kinds,
                       .pods_ready_timeout = options.pods_ready_timeout,
                       .obeys_preemption_gates = options.obeys_preemption_gates}) {
    if (options.multikueue || options.configuration) {
      throw std::runtime_error("these options need the real Kueue: set KUEUE_BIN");
    }
    register_webhooks(plane.cluster(), server_->port(),
                      {"MutatingWebhookConfiguration",
                       "mutate",
                       {"CREATE", "UPDATE"},
                       kinds + Resources{kueue::kWorkloads}});
  }

 private:
  std::unique_ptr<http::Server> server_;
  std::unique_ptr<kube::Api> api_;
  fakes::Kueue kueue_;
};

Json configuration(const ControlPlane& plane, const KueueOptions& options, const Resources& kinds, int port) {
  Json config = must(parse_yaml(R"(
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
internalCertManagement: {enable: false}
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "127.0.0.1:0"}
clientConnection: {qps: 1000, burst: 2000}
controller:  # As many workers as Kueue's own manifests give it.
  groupKindConcurrency:
    {Workload.kueue.x-k8s.io: 10, Job.batch: 5, LocalQueue.kueue.x-k8s.io: 5, ClusterQueue.kueue.x-k8s.io: 5}
featureGates: {VisibilityOnDemand: false}
)"));
  config.set("webhook", Json::object({{"host", "127.0.0.1"}, {"port", port}, {"certDir", plane.tls_dir()}}));
  config.set({"featureGates", "MultiKueue"}, options.multikueue);
  if (options.obeys_preemption_gates) config.set({"featureGates", "MultiKueueOrchestratedPreemption"}, true);
  for (const std::string& gate : split(env("KUEUE_GATES"), ',')) config.set({"featureGates", gate}, true);
  for (const auto& kind : kinds) {
    config.edit({"integrations", "frameworks"}).push(kind.group + "/" + lower(kind.kind));
  }
  if (options.pods_ready_timeout) {
    config.set({"waitForPodsReady", "timeout"}, format_duration(*options.pods_ready_timeout));
    config.set({"waitForPodsReady", "requeuingStrategy", "backoffBaseSeconds"}, 1);
  }
  return options.configuration ? merge_patched(config, options.configuration) : config;
}

// Returns every kind that the cluster serves, and for which Kueue has a controller and webhooks.
Resources integrated_kinds(const Cluster& cluster) {
  Resources kinds =
      fakes::job_kinds() + Resources{{"kubeflow.org", "v1", "PyTorchJob", "pytorchjobs"},
                                     {"kubeflow.org", "v1", "TFJob", "tfjobs"},
                                     {"kubeflow.org", "v1", "XGBoostJob", "xgboostjobs"},
                                     {"kubeflow.org", "v1", "PaddleJob", "paddlejobs"},
                                     {"kubeflow.org", "v1", "JAXJob", "jaxjobs"},
                                     {"kubeflow.org", "v2beta1", "MPIJob", "mpijobs"},
                                     {"trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs"},
                                     {"workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers"}};
  std::erase_if(kinds, [&](const kube::Resource& kind) { return !cluster.serves(kind); });
  return kinds;
}

class RealKueue : public Kueue {
 public:
  RealKueue(const ControlPlane& plane, const KueueOptions& options, const Resources& kinds) {
    // Kueue reads a certificate from this fixed place even though its metrics are off.
    const std::string metrics_certificate = "/etc/kueue/metrics/certs";
    if (!std::filesystem::exists(metrics_certificate + "/tls.crt")) {
      write_identity(metrics_certificate, pki::make_authority("unused"));
    }
    const int port = reserve_port();
    const std::string config =
        write_file(plane.file("kueue.json"), configuration(plane, options, kinds, port).dump());
    process_.emplace(
        go_program({env("KUEUE_BIN"), "--kubeconfig", plane.cluster().kubeconfig_file(), "--config", config}),
        plane.file("kueue.log"));
    const Resources defaulted =
        kinds + Resources{kueue::kWorkloads, kueue::kClusterQueues, kueue::kResourceFlavors};
    register_webhooks(plane.cluster(), port,
                      {"MutatingWebhookConfiguration", "mutate", {"CREATE"}, defaulted});
    register_webhooks(plane.cluster(), port,
                      {"ValidatingWebhookConfiguration",
                       "validate",
                       {"CREATE", "UPDATE"},
                       defaulted + Resources{kueue::kCohorts}});
  }

 private:
  void require_running() override { process_->require_running(); }

  std::optional<Process> process_;
};

}  // namespace

void serve_fake_kueue_webhook(const http::Request& request,
                              const std::shared_ptr<http::Responder>& responder) {
  auto body = Json::parse(request.body, kube::kManagedFields);
  if (!body) return responder->send({.status = 400, .body = body.error()});
  const Json response = review((*body)["request"]);
  responder->send({.status = 200,
                   .headers = {{"Content-Type", "application/json"}},
                   .body = body->erase("request").set("response", response).dump()});
}

std::vector<kube::Resource> served_job_kinds(const Cluster& cluster) {
  Resources kinds = fakes::job_kinds();
  std::erase_if(kinds, [&](const kube::Resource& kind) { return !cluster.serves(kind); });
  return kinds;
}

std::unique_ptr<Kueue> Kueue::start(const ControlPlane& plane, const KueueOptions& options) {
  const Cluster& cluster = plane.cluster();
  std::unique_ptr<Kueue> kueue;
  if (env("KUEUE_BIN").empty()) {
    kueue = std::make_unique<FakeKueue>(plane, options, served_job_kinds(cluster));
  } else if (env("CRD_DIR").empty()) {
    throw std::runtime_error("KUEUE_BIN needs the upstream CRDs: set CRD_DIR");
  } else {
    kueue = std::make_unique<RealKueue>(plane, options, integrated_kinds(cluster));
  }

  const auto probe = kube::dry_run(
      kube::create(kube::kBatchJobs, fakes::batch_job({.queue = "probe"}).erase({"spec", "suspend"})));
  await("Kueue on " + cluster.name() + " to suspend a queued job", [&] {
    kueue->require_running();
    return cluster.send(probe).body["spec"]["suspend"].boolean();
  });
  return kueue;
}

}  // namespace rayferry::fleet
