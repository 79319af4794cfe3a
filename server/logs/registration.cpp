#include "server/logs/registration.h"

#include "base/base64.h"
#include "base/log.h"
#include "server/gateway/protocol.h"

namespace rayferry::server {
namespace {

// These are the chart's names for the Deployment and its Service, and for the ClusterRole.
constexpr const char* kAppName = "rayferry";
constexpr const char* kOwnerName = "rayferry-log-api";
// This is below the 1000 of CRDs, so that "rayjobs" goes on meaning those of ray.io.
constexpr int kGroupPriority = 100;
// No watch tells of a new certificate, or of a change in this process.
constexpr Duration kRegistrationPause = 1s;

std::string registration_name() { return kLogApi.version + "." + kLogApi.group; }

bool is_going(const std::optional<Json>& object) { return object && (!*object || kube::deleting(*object)); }

Json registration(const RegistrationFacts& facts) {
  const Json owner = Json::object({{"apiVersion", kube::kClusterRoles.api_version()},
                                   {"kind", kube::kClusterRoles.kind},
                                   {"name", kOwnerName},
                                   {"uid", kube::uid(*facts.role)}});
  const Json metadata = Json::object({{"name", registration_name()},
                                      {"labels", Json().set("app.kubernetes.io/name", kAppName)},
                                      {"ownerReferences", Json::array({owner})}});
  const Json service =
      Json::object({{"name", kAppName}, {"namespace", kube::name(*facts.home)}, {"port", facts.port}});
  Json spec = Json::object({{"group", kLogApi.group},
                            {"version", kLogApi.version},
                            {"groupPriorityMinimum", kGroupPriority},
                            {"versionPriority", kGroupPriority},
                            {"service", service}});
  if (!facts.ca_bundle.empty()) spec.set("caBundle", to_base64(facts.ca_bundle));
  return Json::object({{"apiVersion", kube::kApiServices.api_version()},
                       {"kind", kube::kApiServices.kind},
                       {"metadata", metadata},
                       {"spec", spec}});
}

std::optional<Json> only_object(const kube::Informer& informer) {
  if (!informer.synced()) return std::nullopt;
  return informer.size() == 0 ? Json() : informer.all().front();
}

}  // namespace

std::optional<kube::Request> next_registration_write(const RegistrationFacts& facts) {
  if (!facts.api_service) return {};
  const Json& present = *facts.api_service;
  if (is_going(facts.home) || is_going(facts.deployment) ||
      (facts.deployment && (*facts.deployment)["spec"]["replicas"] == 0)) {
    if (!present || kube::deleting(present)) return {};
    return kube::remove(kube::kApiServices, present);
  }
  if (!facts.serving || !facts.home || !facts.deployment || !facts.role || is_going(facts.role)) return {};
  const Json wanted = registration(facts);
  // Replicas get a new certificate at different times, and would undo each other's writes.
  if (present && (!facts.leading || merge_patched(present, wanted) == present)) return {};
  // Unlike a create, an apply names its object, so RBAC can allow this APIService alone.
  return kube::apply(kube::kApiServices, wanted);
}

LogRegistration::LogRegistration(kube::Api& manager, const std::string& ns,
                                 std::function<void(RegistrationFacts&)> describe)
    : manager_(manager),
      describe_(std::move(describe)),
      api_service_(manager, kube::kApiServices, only({"", registration_name()})),
      home_(manager, kube::kNamespaces, only({"", ns})),
      deployment_(manager, kube::kDeployments, only({ns, kAppName})),
      role_(manager, kube::kClusterRoles, only({"", kOwnerName})) {}

kube::InformerOptions LogRegistration::only(const kube::Key& key) {
  return {.selection = {.ns = key.ns, .fields = "metadata.name=" + key.name},
          .on_change = [this](const Json&, const Json&) { look_after(0s); },
          .on_state = [this] { look_after(0s); }};
}

void LogRegistration::look_after(Duration delay) {
  if (!writing_) pending_ = manager_.clock().after(delay, [this] { look(); });
}

void LogRegistration::look() {
  RegistrationFacts facts{only_object(api_service_), only_object(home_), only_object(deployment_),
                          only_object(role_)};
  describe_(facts);
  auto write = next_registration_write(facts);
  if (!write) return look_after(kRegistrationPause);
  // A namespace loses its ServiceAccounts five seconds after its deletion has begun.
  write->urgent = true;
  writing_ = true;
  pending_ = manager_.send(*write, [this, request = *write](const kube::Reply& reply) {
    writing_ = false;
    if (reply.ok()) {
      log::info(request.verb == kube::Verb::kDelete ? "unregistered the log API" : "registered the log API");
      problem_.clear();
    } else if (!reply.absent() && !reply.conflict() && std::exchange(problem_, reply.error) != reply.error) {
      log::warn("cannot change the log API's APIService", {{"error", reply.error}});
    }
    api_service_.assume(request, reply);
    look_after(kRegistrationPause);
  });
}

}  // namespace rayferry::server
