# shellcheck shell=bash disable=SC2154 # steps.sh sets the variables.
# Runs the commands under "Uninstall" in docs/upgrade.md, with one job running and the copy of another kept.

start_afresh
values=$(helm --kube-context manager get values rayferry -n rayferry -o yaml)
job=$job-kept submit_job true '.metadata.annotations["rayferry.io/keep-finished"] = "1h"'
await "one job is Complete" shows manager "job/$job-kept" "$(condition Complete)"
on manager create configmap "$job"
on manager label configmap "$job" rayferry.io/copy=true
submit_job 'sleep 3600' ".spec.template.spec |=
  (.terminationGracePeriodSeconds = 1 | .containers[0].envFrom = [{configMapRef: {name: \"$job\"}}])"
await "another runs on a worker" find_worker "$running"

commands=$(sed -n '/^## Uninstall/,/^```$/p' docs/upgrade.md | sed '1,/^```sh$/d; $d')
check "the manual has commands" test -n "$commands"
# bash -e would let a failure on the left of && pass.
check "they all succeed" timeout 300 bash -ec "${commands// && /; }"

has_none() { test -z "$(on "$1" get "$2" -A -l "$3" -o name || echo unknown)"; }
access=clusterroles,clusterrolebindings,roles,rolebindings,secrets,serviceaccounts,configmaps
for cluster in "${workers[@]}"; do
  await "$cluster has no job, Workload or pod" is_empty "$cluster"
  check "nothing that travelled" has_none "$cluster" configmaps,secrets kueue.x-k8s.io/multikueue-origin
  check "and nothing that join made" has_none "$cluster" $access rayferry.io/made-by
done
await "the manager has nothing of the chart's" has_none manager \
  "$access,apiservices,mutatingwebhookconfigurations,pods" app.kubernetes.io/name=rayferry
check "nor a Lease" test -z "$(on manager -n kueue-system get lease rayferry --ignore-not-found)"

# The scenarios that follow need rayferry again.
helm --kube-context manager install rayferry deploy/chart -n rayferry -f - --wait <<<"$values" >/dev/null
on manager apply -f examples/manager.yaml
for cluster in "${workers[@]}"; do rayferry join "$cluster" --worker-context "$cluster"; done
check "it can be installed again" rayferry doctor
