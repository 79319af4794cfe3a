#pragma once

#include <memory>
#include <optional>

#include "e2e/harness/fleet/control_plane.h"

namespace rayferry::fleet {

struct KueueOptions {
  // Kueue's own MultiKueue controller, which only the real Kueue has.
  bool multikueue = false;
  // waitForPodsReady, with a first requeue after one second.
  std::optional<Duration> pods_ready_timeout;
  // A merge patch for the real Kueue's Configuration.
  Json configuration;
  friend bool operator==(const KueueOptions&, const KueueOptions&) = default;
};

// Kueue on one cluster, with its webhooks, for as long as it lives.
class Kueue {
 public:
  // The real one if KUEUE_BIN names it, else the stand-in. Returns once the API server calls its webhooks.
  static std::unique_ptr<Kueue> start(const ControlPlane& plane, const KueueOptions& options);
  virtual ~Kueue() = default;

 private:
  virtual void require_running() {}
};

// Those of the stand-ins' job kinds that the cluster has.
std::vector<kube::Resource> served_job_kinds(const Cluster& cluster);

}  // namespace rayferry::fleet
