#include "e2e/harness/fleet/dashboard.h"

#include "base/text.h"
#include "e2e/fakes/objects.h"
#include "e2e/fakes/script.h"

namespace rayferry::fleet {
namespace {

http::Response reply_with(const Json& body) { return {.status = 200, .body = body.dump()}; }

// `host` is such as SERVICE.NAMESPACE.svc.cluster.local:8265.
Json submitted_as(const std::vector<Json>& ray_jobs, std::string_view host, std::string_view id) {
  const std::string_view ns = cut(cut(host, ".").second, ".").first;
  for (const Json& job : ray_jobs) {
    // A job whose copy runs on the same cluster shows that copy's status.
    if (job["spec"]["managedBy"] == fakes::kMultiKueue) continue;
    // KubeRay may ask before our watch has shown the address.
    const std::string& address = job["status"]["dashboardURL"].str();
    if (kube::ns(job) == ns && job["status"]["jobId"].str() == id && (address.empty() || address == host))
      return job;
  }
  return {};
}

}  // namespace

http::Response Dashboard::answer(const http::Request& request) const {
  const auto [host, path] = cut(cut(request.target, "://").second, "/");
  if (path == "-/healthz" || path.starts_with("api/serve/applications/"))
    return reply_with(R"({"applications": {"default": {"status": "RUNNING"}}})"_json);
  if (path == "api/jobs/" && request.method == "POST") {
    const auto body = Json::parse(request.body);
    const Json id = body ? (*body)["submission_id"] : Json();
    const Json job = submitted_as(ray_jobs(), host, id.str());
    return job && submit(job) ? reply_with(Json().set("submission_id", id)) : http::Response{.status = 503};
  }
  const auto [id, action] = cut(cut(path, "api/jobs/").second, "/");
  const Json job = submitted_as(ray_jobs(), host, id);
  const Programs::Program* program = programs.find(job);
  if (program == nullptr) return {.status = 404};
  if (action == "stop") {
    programs.stop(job);
    return reply_with(R"({"stopped": true})"_json);
  }
  const std::string message = program->exit ? program->exit->message : "Job is currently running.";
  return reply_with(Json().set("status", fakes::ray_status(program->exit)).set("message", message));
}

}  // namespace rayferry::fleet
