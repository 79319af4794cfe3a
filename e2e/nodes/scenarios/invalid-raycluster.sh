# shellcheck shell=bash disable=SC2016 # jq expands the filter.
# KubeRay refuses a RayCluster with a name of 54 characters, but says so only in an Event on the worker.

needs_kuberay
start_afresh
job=$(printf '%-54s' "$job" | tr ' ' x)
submit_ray RayCluster '$cluster'
explained() { rayferry explain "raycluster/$job" | grep 'RayCluster name should be no more than 53 characters'; }
await "explain gives KubeRay's words" explained
await "it is inactive, and holds no quota" shows manager workloads \
  ".spec.active == false and ($(condition QuotaReserved) | not)"
holds_no_quota() { lacks "$1" workloads "$(condition QuotaReserved)"; }
await "w1 holds none" holds_no_quota w1
await "w2 holds none" holds_no_quota w2
