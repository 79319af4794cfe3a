#include "server/logs/source.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "dispatcher/model/attempt.h"

namespace rayferry::cli {
namespace {

std::string head_of(const Json& ray_cluster) {
  return ray_cluster.str().empty() ? "" : "ray.io/node-type=head,ray.io/cluster=" + ray_cluster.str();
}

Result<LogSource> ray_job_source(const Json& job) {
  const Json& status = job["status"];
  const std::string& mode = job["spec"]["submissionMode"].str();
  const std::string& cluster = status["rayClusterName"].str();
  const std::string& id = status["jobId"].str();
  if (mode.empty() || mode == "K8sJobMode") {
    return LogSource{short_hash(kube::uid(job)), "batch.kubernetes.io/job-name=" + kube::name(job)};
  }
  const std::string run = short_hash(kube::uid(job) + cluster + id);
  if (mode == "SidecarMode") {
    return LogSource{.run = run,
                     .pod_labels = head_of(cluster),
                     .container = "ray-job-submitter",
                     .goes_with_cluster = true};
  }

  // In every other mode no pod shows the output.
  const std::string& service = status["rayClusterStatus"]["head"]["serviceName"].str();
  if (cluster.empty() || service.empty() || id.empty()) return LogSource{};
  if ((service + id).find('/') != std::string::npos) {
    return Error{"Ray's dashboard cannot be asked for the job id " + in_quotes(id)};
  }
  return LogSource{
      .run = run,
      .dashboard = fmt::format("/api/v1/namespaces/{}/services/{}:dashboard/proxy/api/jobs/{}/logs",
                               kube::ns(job), service, id),
      .ray_cluster = cluster,
      .goes_with_cluster = true};
}

}  // namespace

const std::vector<kube::Resource>& logged_kinds() {
  static const std::vector kinds{adapter::kRayJobs, adapter::kRayClusters, adapter::kRayServices,
                                 kube::kBatchJobs};
  return kinds;
}

bool is_marked_for(const Json& job, const Json& copy) {
  return copy["kind"] == job["kind"] && kube::ns(copy) == kube::ns(job) &&
         kube::annotation(copy, dispatcher::kJobUidAnnotation) == kube::uid(job);
}

const dispatcher::Copy* current_copy(const Json& job, const std::vector<dispatcher::Copy>& copies) {
  const auto attempt = dispatcher::attempt_of(job);
  const auto found = std::ranges::find_if(copies, [&](const dispatcher::Copy& copy) {
    return attempt && copy.cluster->name == attempt->cluster && is_marked_for(job, copy.object);
  });
  return found == copies.end() ? nullptr : &*found;
}

Result<LogSource> log_source(const Json& copy) {
  const std::string& kind = copy["kind"].str();
  if (kind == adapter::kRayJobs.kind) return ray_job_source(copy);
  const std::string run = short_hash(kube::uid(copy));
  if (kind == adapter::kRayClusters.kind) return LogSource{run, head_of(kube::name(copy))};
  if (kind == adapter::kRayServices.kind) {
    const Json& active = copy["status"]["activeServiceStatus"]["rayClusterName"];
    return LogSource{run,
                     head_of(active ? active : copy["status"]["pendingServiceStatus"]["rayClusterName"])};
  }
  return LogSource{run, "batch.kubernetes.io/controller-uid=" + kube::uid(copy)};
}

std::string token_secret(const Json& ray_cluster) {
  const Json& options = ray_cluster["spec"]["authOptions"];
  if (options["mode"] != "token") return "";
  if (!options["secretName"].str().empty()) return options["secretName"].str();
  // As KubeRay shortens it.
  std::string name = kube::name(ray_cluster);
  if (name.size() > 50) name.erase(0, name.size() - 50);
  if (!name.empty() && name[0] < 'a') name[0] = 'r';
  return name;
}

Json pod_to_read(const std::vector<Json>& pods, const Json& copy) {
  Json newest;
  for (const Json& pod : pods) {
    if (pod["status"]["phase"] == "Pending" || kube::created(pod) < kube::created(copy)) continue;
    if (!newest || position_of(pod, "") > position_of(newest, "")) newest = pod;
  }
  return newest;
}

std::string container_to_read(const Json& pod, const LogSource& source) {
  if (!source.container.empty()) return source.container;
  const std::string& chosen = kube::annotation(pod, "kubectl.kubernetes.io/default-container");
  const Json& containers = pod["spec"]["containers"];
  return containers.find("name", chosen) ? chosen : containers.item(0)["name"].str();
}

kube::Request log_request(const kube::Key& pod, const std::string& container) {
  kube::Request request = kube::get(kube::kPods, pod);
  request.subresource = "log";
  request.query = {{"container", container}};
  return request;
}

bool is_running(const Json& pod, const std::string& container) {
  return pod["status"]["containerStatuses"].find("name", container)["state"]["running"].is_object();
}

std::string position_of(const Json& pod, const std::string& container) {
  return fmt::format("{}.{}.{:06}", format_time(kube::created(pod)), short_hash(kube::uid(pod)),
                     pod["status"]["containerStatuses"].find("name", container)["restartCount"].integer());
}

}  // namespace rayferry::cli
