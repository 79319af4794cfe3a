#include "adapter/ray/log_source.h"

#include <fmt/core.h>

#include "base/text.h"
#include "kube/meta/object.h"

namespace rayferry::adapter {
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
  static const std::vector kinds{kRayJobs, kRayClusters, kRayServices, kube::kBatchJobs};
  return kinds;
}

Result<LogSource> log_source(const Json& copy) {
  const std::string& kind = copy["kind"].str();
  if (kind == kRayJobs.kind) return ray_job_source(copy);
  const std::string run = short_hash(kube::uid(copy));
  if (kind == kRayClusters.kind) return LogSource{run, head_of(kube::name(copy))};
  if (kind == kRayServices.kind) {
    const Json& active = copy["status"]["activeServiceStatus"]["rayClusterName"];
    return LogSource{run,
                     head_of(active ? active : copy["status"]["pendingServiceStatus"]["rayClusterName"])};
  }
  return LogSource{run, "batch.kubernetes.io/controller-uid=" + kube::uid(copy)};
}

}  // namespace rayferry::adapter
