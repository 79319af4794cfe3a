#include "e2e/harness/fleet/fleet.h"

#include <algorithm>

#include "adapter/ray/resources.h"

namespace rayferry::fleet {

LocalCluster::LocalCluster(ClusterOptions options, std::vector<Run>& runs)
    : ControlPlane(options.name), options_(std::move(options)), runs_(runs) {}

void LocalCluster::start() {
  if (options_.real == Real::kKubeRay && env("CRD_DIR").empty())
    throw std::runtime_error("KUBERAY_BIN needs the upstream CRDs: set CRD_DIR");
  start_api_server();
  crds_ = install_crds(cluster(), options_.crd_folders, options_.without_crds);
  cluster().create(fakes::object(kube::kNamespaces, {"", kKueueNamespace}));
  start_garbage_collector();
  if (options_.has_kueue) restart_kueue(options_.kueue);
  if (options_.has_operators) restart_operators(nullptr);
  await_schemas(cluster(), crds_);
}

void LocalCluster::restart_kueue(const KueueOptions& options) {
  stop_kueue();
  kueue_ = Kueue::start(*this, options);
  kueue_options_ = options;
  was_stopped_ = false;
}

void LocalCluster::restore() {
  start_api_server();
  if (was_stopped_) await_schemas(cluster(), crds_);
  if (was_stopped_) start_garbage_collector();
  if (was_stopped_ && operators_ && options_.real != Real::kNone) restart_operators(nullptr);
  if (options_.has_kueue && (!kueue_ || was_stopped_ || kueue_options_ != options_.kueue))
    restart_kueue(options_.kueue);
}

void LocalCluster::restart_operators(fakes::Runner* runner) {
  operators_.reset();
  const auto on_start = [this](const Json& job) {
    const bool overlapped = std::ranges::any_of(runs_, [&](const Run& run) {
      return run.active && kube::key(run.job) == kube::key(job) && run.job["kind"] == job["kind"];
    });
    runs_.push_back({.cluster = options_.name, .job = job, .overlapped = overlapped});
  };
  const auto on_stop = [this](const Json& job) {
    for (Run& run : runs_) run.active = run.active && kube::uid(run.job) != kube::uid(job);
  };
  const bool fits_kuberay =
      std::ranges::count(options_.crd_folders, kKubeRayCrds) > 0 &&
      std::ranges::count(options_.without_crds, adapter::kRayJobs.group, &kube::Resource::group) == 0;
  const Real most = fits_kuberay && runner == nullptr ? Real::kKubeRay : Real::kJobController;
  operators_.emplace(*this, std::min(options_.real, most),
                     fakes::OperatorOptions{.kinds = served_job_kinds(cluster()),
                                            .default_run_time = options_.default_run_time,
                                            .on_start = on_start,
                                            .on_stop = on_stop,
                                            .runner = runner});
}

Fleet::Fleet(const std::vector<ClusterOptions>& clusters) { add(clusters); }

void Fleet::add(const std::vector<ClusterOptions>& clusters) {
  std::list<LocalCluster> added;
  for (const auto& options : clusters) added.emplace_back(options, runs_);
  for (auto& cluster : added) cluster.start();
  clusters_.splice(clusters_.end(), added);
}

LocalCluster* Fleet::find(const std::string& name) {
  const auto found = std::find_if(clusters_.rbegin(), clusters_.rend(),
                                  [&](const LocalCluster& local) { return local.cluster().name() == name; });
  return found == clusters_.rend() ? nullptr : &*found;
}

std::vector<ClusterOptions> usual_clusters() { return {{.name = "manager"}, {.name = "w1"}, {.name = "w2"}}; }

}  // namespace rayferry::fleet
