#include "adapter/ray/dashboard.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/url.h"

namespace rayferry::adapter {
namespace {

constexpr const char* kNoDashboard = "the answer is not that of a Ray dashboard";

Result<std::string> logs_in(std::string_view answer) {
  const auto parsed = Json::parse(answer);
  if (!parsed || !(*parsed)["logs"].is_string()) return Error{kNoDashboard};
  return (*parsed)["logs"].str();
}

}  // namespace

Result<std::string> DashboardAnswer::feed(std::string_view piece) {
  constexpr std::size_t kBatchBytes = 64 << 10;
  // This is longer than the longest escape together with the closing bytes of the answer.
  constexpr std::size_t kMaxHeldBack = 24;
  pending_ += piece;
  if (pending_.size() < kBatchBytes) return "";
  // The parser refuses a string that is closed in the middle of an escape, so the cut is found by trying.
  for (std::size_t end = pending_.size() - 1; end >= pending_.size() - kMaxHeldBack; --end) {
    const bool within_character = (static_cast<unsigned char>(pending_[end]) & 0xC0U) == 0x80;
    auto text = within_character ? Error{kNoDashboard} : logs_in(pending_.substr(0, end) + R"("})");
    if (!text) continue;
    pending_.replace(0, end, R"({"logs":")");
    return text;
  }
  return Error{kNoDashboard};
}

Result<std::string> DashboardAnswer::finish() const { return logs_in(pending_); }

bool has_dashboard(const kube::Resource& kind) {
  return kind == kRayJobs || kind == kRayClusters || kind == kRayServices;
}

std::string own_ray_cluster(const Json& job) {
  const Json& status = job["status"];
  if (job["kind"] == kRayClusters.kind) return kube::name(job);
  if (job["kind"] == kRayJobs.kind)
    return job["spec"]["clusterSelector"].members().empty() ? status["rayClusterName"].str() : "";
  const std::string& active = status["activeServiceStatus"]["rayClusterName"].str();
  return active.empty() ? status["pendingServiceStatus"]["rayClusterName"].str() : active;
}

std::string head_selector(const std::string& ray_cluster) {
  return ray_cluster.empty() ? "" : "ray.io/node-type=head,ray.io/cluster=" + ray_cluster;
}

bool is_head(const Json& pod) { return kube::label(pod, "ray.io/node-type") == "head"; }

const std::string& head_service(const Json& ray_cluster) {
  return ray_cluster["status"]["head"]["serviceName"].str();
}

std::string dashboard_path(const kube::Key& service) {
  return fmt::format("/api/v1/namespaces/{}/services/{}:dashboard/proxy", percent_encode(service.ns),
                     percent_encode(service.name));
}

bool only_reads(std::string_view method, std::string_view path) {
  const std::vector<std::string> steps = split(percent_decode(path), '/');
  const auto acts = [](const std::string& step) {
    return step == "kill" || step == "traceback" || step.ends_with("_profile");
  };
  return (method == "GET" || method == "HEAD") && (steps.empty() || !acts(steps.back()));
}

bool may_demand_token(const Json& job) { return contains(job["spec"].dump(), R"("authOptions")"); }

std::string token_secret(const Json& ray_cluster) {
  const Json& options = ray_cluster["spec"]["authOptions"];
  if (options["mode"] != "token") return "";
  if (!options["secretName"].str().empty()) return options["secretName"].str();
  // KubeRay shortens the name in this way.
  std::string name = kube::name(ray_cluster);
  if (name.size() > 50) name.erase(0, name.size() - 50);
  if (!name.empty() && name[0] < 'a') name[0] = 'r';
  return name;
}

std::optional<std::pair<std::string, std::string>> token_header(const Json& secret) {
  const std::string token = from_base64(secret["data"]["auth_token"].str()).value_or("");
  if (token.empty()) return std::nullopt;
  return std::pair("X-Ray-Authorization", "Bearer " + std::string(trim(token)));
}

}  // namespace rayferry::adapter
