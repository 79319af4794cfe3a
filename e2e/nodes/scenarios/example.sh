# shellcheck shell=bash
# The README's example runs in real Ray pods, and its user reads the result on the manager.

needs_kuberay
# Straight after the scenario "install" it is already there.
if lacks manager rayjob/on-a-worker '.status.jobDeploymentStatus != "Complete"'; then
  start_afresh
  on manager apply -f examples/rayjob.yaml
fi
timeout=900 await "it runs" shows manager rayjob/on-a-worker '.status.jobDeploymentStatus | IN("Running", "Complete")'
log=$(timeout 600 rayferry logs -f rayjob/on-a-worker) || fail "rayferry logs failed: $log"
check "its log has the sum" grep -x 285 <<<"$log"
await "it is Complete on the manager" shows manager rayjob/on-a-worker \
  '.status | .jobDeploymentStatus == "Complete" and .jobStatus == "SUCCEEDED"'
await "its pods have gone" no_worker_has_pods
