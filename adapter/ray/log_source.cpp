#include "adapter/ray/log_source.h"

#include <fmt/core.h>

#include "adapter/ray/dashboard.h"
#include "base/text.h"
#include "base/url.h"

namespace rayferry::adapter {
namespace {

Result<LogSource> ray_job_source(const Json& job) {
  const Json& status = job["status"];
  const std::string& mode = job["spec"]["submissionMode"].str();
  const std::string& cluster = status["rayClusterName"].str();
  const std::string& id = status["jobId"].str();
  if (mode.empty() || mode == "K8sJobMode") {
    return LogSource{short_hash(kube::uid(job)), "batch.kubernetes.io/job-name=" + kube::name(job)};
  }
  if (cluster.empty()) return LogSource{};
  const std::string run = short_hash(kube::uid(job) + cluster + id);
  if (mode == "SidecarMode") {
    return LogSource{.run = run,
                     .pod_labels = head_selector(cluster),
                     .container = "ray-job-submitter",
                     .goes_with_cluster = true};
  }

  // In every other mode no pod shows the output.
  const std::string& service = status["rayClusterStatus"]["head"]["serviceName"].str();
  if (service.empty() || id.empty()) return LogSource{};
  if (contains(service + id, "/") || id == "." || id == "..") {
    return Error{"Ray's dashboard cannot be asked for the job id " + in_quotes(id)};
  }
  return LogSource{.run = run,
                   .dashboard = fmt::format("{}/api/jobs/{}/logs", dashboard_path({kube::ns(job), service}),
                                            percent_encode(id)),
                   .ray_cluster = cluster,
                   .goes_with_cluster = true};
}

}  // namespace

Result<LogSource> log_source(const Kind& kind, const Json& copy) {
  if (kind.resource == kRayJobs) return ray_job_source(copy);
  const std::string run = short_hash(kube::uid(copy));
  if (has_dashboard(kind.resource)) {
    const std::string cluster = own_ray_cluster(copy);
    return cluster.empty() ? LogSource{} : LogSource{run, head_selector(cluster)};
  }
  if (kind.resource == kube::kBatchJobs)
    return LogSource{run, "batch.kubernetes.io/controller-uid=" + kube::uid(copy)};
  return LogSource{run, kind.pod_label.empty() ? "" : kind.pod_label + "=" + kube::name(copy)};
}

}  // namespace rayferry::adapter
