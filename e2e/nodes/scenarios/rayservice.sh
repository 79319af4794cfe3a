# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq expands the filter.
# A RayService starts, and stops when either side evicts it or its user suspends it. It is judged by its pods.

needs_kuberay
start_afresh
# KubeRay keeps a replaced cluster for that long, so pods that go in time have not waited for it.
submit_ray RayService '{
  rayClusterDeletionDelaySeconds: 3600,
  rayClusterConfig: ($cluster | .headGroupSpec.template.spec.terminationGracePeriodSeconds = 1)}'
await "its pod runs on a worker" find_worker "$running"

stop_policy "$worker" HoldAndDrain
await "it has stopped there" has_no_pods "$worker"
reopen "$worker"
await "it runs again" find_worker "$running"

evict
await "it has stopped" no_worker_has_pods
reopen manager
await "it runs again" find_worker "$running"

on manager patch "rayservice/$job" --type merge --patch '{"spec": {"suspend": true}}'
await "it has stopped" no_worker_has_pods
on manager patch "rayservice/$job" --type merge --patch '{"spec": {"suspend": false}}'
await "it runs again" find_worker "$running"
