# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq expands the filter.
# KubeRay never lets go of a RayJob whose token Secret is missing. Deleting the job still ends its pods.

needs_kuberay
start_afresh
submit_ray RayJob '{
  entrypoint: "true", shutdownAfterJobFinishes: true,
  rayClusterSpec: ($cluster + {rayVersion: "2.52.0", authOptions: {mode: "token", secretName: "missing"}})}'
stuck='.reason == "CreateContainerConfigError"'
await "its pod on a worker cannot start" find_worker "any(.status.containerStatuses[]?.state.waiting; $stuck)"
# While the cluster's status still changes, Kueue would notice that the job has gone, and suspend the cluster.
await "the manager shows that" shows manager "rayjob/$job" "any(.status.rayClusterStatus.conditions[]?; $stuck)"
on manager delete "rayjob/$job" --wait=false
await "its pods have gone" no_worker_has_pods
