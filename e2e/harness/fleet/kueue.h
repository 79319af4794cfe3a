#pragma once

#include <memory>
#include <optional>

#include "e2e/harness/fleet/control_plane.h"

namespace rayferry::fleet {

struct KueueOptions {
  // This turns on Kueue's own MultiKueue controller, which only the real Kueue has.
  bool multikueue = false;
  // This turns on waitForPodsReady, with a first requeue after one second.
  std::optional<Duration> pods_ready_timeout;
  // This turns on the feature gate MultiKueueOrchestratedPreemption.
  bool obeys_preemption_gates = false;
  // This is a merge patch for the real Kueue's Configuration.
  Json configuration;
  friend bool operator==(const KueueOptions&, const KueueOptions&) = default;
};

// Kueue on one cluster, with its webhooks, for as long as it lives.
class Kueue {
 public:
  // Starts the real Kueue if KUEUE_BIN is set, or else the fake. Returns once the API server calls its
  // webhooks.
  static std::unique_ptr<Kueue> start(const ControlPlane& plane, const KueueOptions& options);
  virtual ~Kueue() = default;

 private:
  virtual void require_running() {}
};

// Answers an AdmissionReview as the fake Kueue, whatever the request's path.
void serve_fake_kueue_webhook(const http::Request& request,
                              const std::shared_ptr<http::Responder>& responder);

// Returns those of the fakes' job kinds that the cluster serves.
std::vector<kube::Resource> served_job_kinds(const Cluster& cluster);

}  // namespace rayferry::fleet
