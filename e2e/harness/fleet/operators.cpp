#include "e2e/harness/fleet/operators.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/yaml.h"

namespace rayferry::fleet {
namespace {

constexpr const char* kOperatorUser = "operator";

// A real operator cannot be told to pause or to stall, so the API server refuses its writes in those cases.
void honour_holds(const Cluster& cluster) {
  const std::string text = fmt::format(R"yaml(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: held-jobs}}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [ray.io, batch]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [rayjobs, rayjobs/status, rayclusters/status, rayservices/status, jobs/status]
  matchConditions:
  - name: from-an-operator
    expression: request.userInfo.username == '{}' && !has(object.metadata.ownerReferences)
  variables:
  - name: paused
    expression: object.metadata.?annotations[?'{}'].orValue('') == 'true'
  - name: hold
    expression: object.metadata.?annotations[?'{}'].orValue('')
  validations:
  - expression: "has(object.metadata.deletionTimestamp) ? variables.hold != 'Deleting' : !variables.paused"
  - expression: >-
      variables.hold != 'Suspending' || has(object.metadata.deletionTimestamp) ||
      !object.spec.?suspend.orValue(false) || object.?status.jobDeploymentStatus.orValue('') == 'Suspending'
  # A Job that fails with other pods left is held up by those.
  - expression: >-
      variables.hold != 'Finishing' || object.kind != 'Job' || !object.status.?conditions.orValue([]).exists(
        c, c.type == 'Complete' || c.type == 'Failed' && object.spec.parallelism == 1)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: held-jobs}}
spec: {{policyName: held-jobs, validationActions: [Deny]}}
)yaml",
                                       kOperatorUser, fakes::kPaused, fakes::kHold);
  for (const Json& object : must(parse_yaml_documents(text))) cluster.apply(object);
}

Command kuberay_command(const std::string& kubeconfig, const std::string& proxy) {
  Command command = go_program({env("KUBERAY_BIN"), "--kubeconfig=" + kubeconfig,
                                "--enable-leader-election=false", "--metrics-addr=0",
                                "--health-probe-bind-address=127.0.0.1:0", "--qps=500", "--burst=1000"});
  // NO_PROXY is empty, so that KubeRay dials only the proxy and the API server, which is on loopback.
  command.env.insert({{"HTTP_PROXY", proxy}, {"NO_PROXY", ""}, {"no_proxy", ""}});
  return command;
}

}  // namespace

Real default_real() { return env("KUBERAY_BIN").empty() ? Real::kNone : Real::kKubeRay; }

Operators::Operators(const ControlPlane& plane, Real real, fakes::OperatorOptions options)
    : api_(plane.cluster().new_api({.field_manager = "operators"})) {
  fakes::OperatorOptions scripted = options;
  const auto is_real = [&](const kube::Resource& kind) {
    return kind == kube::kBatchJobs ? real >= Real::kJobController
                                    : kind.group == adapter::kRayJobs.group && real == Real::kKubeRay;
  };
  std::erase_if(scripted.kinds, std::not_fn(is_real));
  std::erase_if(options.kinds, is_real);
  fakes_.emplace(*api_, options);
  if (real == Real::kNone) return;

  honour_holds(plane.cluster());
  node_.emplace(plane.cluster(), scripted);
  const std::string kubeconfig = plane.write_kubeconfig(kOperatorUser);
  job_controller_.emplace(controller_manager(kubeconfig, "job,ttl-after-finished"),
                          plane.file("job-controller.log"));
  if (real != Real::kKubeRay) return;
  kuberay_.emplace(kuberay_command(kubeconfig, node_->proxy_url()), plane.file("kuberay.log"));
}

void Operators::require_running() {
  if (job_controller_) job_controller_->require_running();
  if (kuberay_) kuberay_->require_running();
}

}  // namespace rayferry::fleet
