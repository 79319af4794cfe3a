#pragma once

#include <memory>
#include <optional>

#include "e2e/harness/fleet/control_plane.h"
#include "e2e/harness/fleet/scripted_node.h"

namespace rayferry::fleet {

// Which operators are the real ones. Each level includes those before it.
enum class Real { kNone, kJobController, kKubeRay };

// All operators are real if KUBERAY_BIN is set, and otherwise none is.
Real default_real();

// The job operators of one cluster, for as long as it lives: real ones on a scripted node, and fakes for
// the other kinds.
class Operators {
 public:
  Operators(const ControlPlane& plane, Real real, fakes::OperatorOptions options);

  // Throws if a real operator has ended.
  void require_running();

 private:
  std::unique_ptr<kube::Api> api_;
  std::optional<fakes::Operators> fakes_;
  std::optional<ScriptedNode> node_;
  std::optional<Process> job_controller_;
  std::optional<Process> kuberay_;
};

}  // namespace rayferry::fleet
