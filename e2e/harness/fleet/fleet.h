#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "e2e/harness/fleet/crds.h"
#include "e2e/harness/fleet/kueue.h"
#include "e2e/harness/fleet/operators.h"

namespace rayferry::fleet {

inline constexpr const char* kKueueNamespace = "kueue-system";

struct ClusterOptions {
  std::string name;
  std::vector<std::string> crd_folders = default_crd_folders();
  std::vector<kube::Resource> without_crds;
  bool has_kueue = true;
  KueueOptions kueue;
  bool has_operators = true;
  // A cluster without the current KubeRay's CRDs always has the fake KubeRay.
  Real real = default_real();
  std::optional<Duration> default_run_time;
};

// One start of a job's program.
struct Run {
  std::string cluster;
  Json job;
  bool active = true;
  bool overlapped = false;  // When it started, a job of the same kind, namespace and name was active.
};

// A cluster on this machine: a real control plane, Kueue, and the job operators.
class LocalCluster : public ControlPlane {
 public:
  // This only launches the API server, and `start` does the rest. Each start of a job is added to `runs`.
  LocalCluster(ClusterOptions options, std::vector<Run>& runs);
  void start();

  // Until Kueue is started again, its webhooks refuse jobs and Workloads.
  void stop_kueue() { kueue_.reset(); }
  void stop_api_server() {
    ControlPlane::stop_api_server();
    was_stopped_ = true;
  }
  void restart_kueue(const KueueOptions& options);
  // Undoes any stop or restart.
  void restore();
  // Call this while no job runs. Without a `runner`, a job's annotations say what its program does. With one,
  // the cluster has the fake KubeRay.
  void restart_operators(fakes::Runner* runner);
  // Throws if a real operator has ended.
  void require_operators() {
    if (operators_) operators_->require_running();
  }

 private:
  ClusterOptions options_;
  std::vector<Run>& runs_;
  std::vector<kube::Resource> crds_;
  KueueOptions kueue_options_;
  std::unique_ptr<Kueue> kueue_;
  bool was_stopped_ = false;  // After a stop, the controllers' watches may back off into the next test.
  std::optional<Operators> operators_;
};

// Local clusters, which start side by side, and stop when the fleet goes.
class Fleet {
 public:
  explicit Fleet(const std::vector<ClusterOptions>& clusters);

  // Returns null if there is no cluster of that name.
  LocalCluster* find(const std::string& name);
  std::list<LocalCluster>& clusters() { return clusters_; }
  // Returns once the clusters are ready. Each hides any earlier one of its name, until `remove_last`.
  void add(const std::vector<ClusterOptions>& clusters);
  void remove_last() { clusters_.pop_back(); }
  const std::vector<Run>& runs() const { return runs_; }

 private:
  std::vector<Run> runs_;
  std::list<LocalCluster> clusters_;
};

// Returns the options for "manager", "w1" and "w2".
std::vector<ClusterOptions> usual_clusters();

}  // namespace rayferry::fleet
