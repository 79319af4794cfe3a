# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq expands the filter.
# A RayService starts, and stops when either side evicts it or its user suspends it.
# Its pod runs serve.py, since conda-forge's ray-default cannot run Ray Serve.

needs_kuberay
start_afresh
# KubeRay keeps a replaced cluster for that long, so pods that go in time have not waited for it.
submit_ray RayService '{
  rayClusterDeletionDelaySeconds: 3600,
  serveConfigV2: "applications: [{name: app, import_path: app.app}]",
  rayClusterConfig: ($cluster | .headGroupSpec.template |= (
    .metadata.annotations["ray.io/overwrite-container-cmd"] = "true" |
    .spec.terminationGracePeriodSeconds = 1 |
    .spec.containers[0] += ({tcpSocket: {port: 8000}, periodSeconds: 2, failureThreshold: 60} as $probe |
      {command: ["python", "-c", $serve], livenessProbe: $probe, readinessProbe: $probe})))}' \
  --rawfile serve e2e/nodes/scenarios/serve.py

serves() {
  find_worker "$running" && shows "$worker" "rayservice/$job" "$(condition Ready)" &&
    shows manager "rayservice/$job" "$(condition Ready)"
}
await "it serves on a worker" serves

evict
await "it has stopped" no_worker_has_pods
reopen manager
await "it serves again" serves

stop_policy "$worker" HoldAndDrain
await "it has stopped on the worker that evicted it" has_no_pods "$worker"
reopen "$worker"
await "it serves again" serves

on manager patch "rayservice/$job" --type merge --patch '{"spec": {"suspend": true}}'
await "it has stopped" no_worker_has_pods
on manager patch "rayservice/$job" --type merge --patch '{"spec": {"suspend": false}}'
await "it serves again" serves
