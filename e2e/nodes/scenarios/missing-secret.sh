# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq expands the filter.
# KubeRay never lets go of a RayJob whose token Secret is missing. Deleting the job still ends its pods.

needs_kuberay
start_afresh
submit_ray RayJob '{
  entrypoint: "true", shutdownAfterJobFinishes: true,
  rayClusterSpec: ($cluster + {rayVersion: "2.52.0", authOptions: {mode: "token", secretName: "missing"}})}'
await "a worker has its pod" find_worker true
on manager delete "rayjob/$job" --wait=false
await "its pods have gone" no_worker_has_pods
