#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "kube/meta/object.h"
#include "kube/meta/resource.h"

// These are the smallest objects that the upstream CRDs and Kueue's webhooks accept. A test edits the result
// if it needs more.
namespace rayferry::fakes {

inline constexpr const char* kMultiKueue = "kueue.x-k8s.io/multikueue";
inline constexpr const char* kQueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr const char* kPriorityClassLabel = "kueue.x-k8s.io/priority-class";
inline constexpr const char* kTimeLimitLabel = "kueue.x-k8s.io/max-exec-time-seconds";
inline constexpr const char* kGpu = "nvidia.com/gpu";

inline const kube::Resource kJobSets{"jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets"};

// Returns RayJob, RayCluster, RayService, batch Job and JobSet.
std::vector<kube::Resource> job_kinds();

// The object has only an apiVersion, a kind, a namespace and a name.
Json object(const kube::Resource& resource, const kube::Key& key);

struct QueueSpec {
  std::string name = "queue";
  std::string flavor = "default";
  std::string cpu = "100";
  std::string memory = "1Ti";
  std::string gpu = "0";
  std::string cohort;
  std::vector<std::string> checks;
  bool preempts = false;  // This sets withinClusterQueue to LowerPriority.
};

Json resource_flavor(const std::string& name, const Json& node_labels = {});
Json cluster_queue(const QueueSpec& spec);
Json local_queue(const kube::Key& key, const std::string& cluster_queue);
// With a `config`, its parameters name that MultiKueueConfig.
Json admission_check(const std::string& name, const std::string& controller, const std::string& config = "");
Json multikueue_config(const std::string& name, const std::vector<std::string>& clusters);
Json multikueue_cluster(const std::string& name, const std::string& secret);
Json kubeconfig_secret(const kube::Key& key, const std::string& kubeconfig);
Json priority_class(const std::string& name, int value);

// Each job has one pod, so that `cpu` and `gpu` are all that it asks for.
struct JobSpec {
  std::string name = "job";
  std::string ns = "default";
  std::string queue;  // If this is empty, the job has no queue label.
  std::string cpu = "1";
  int gpus = 0;
  std::string managed_by;
  std::string priority_class;
  Json annotations;
};

// The job is in HTTPMode, which needs no submitter pod.
Json ray_job(const JobSpec& spec);
Json ray_cluster(const JobSpec& spec);
Json ray_service(const JobSpec& spec);
Json batch_job(const JobSpec& spec);
Json job_set(const JobSpec& spec);
// Returns a job of whichever of those five kinds is named.
Json job_of_kind(const kube::Resource& kind, const JobSpec& spec);

}  // namespace rayferry::fakes
