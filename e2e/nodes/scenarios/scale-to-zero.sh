# shellcheck shell=bash disable=SC2154 # steps.sh sets the variables.
# While rayferry is scaled to 0, namespaces can be deleted. Once it is back, so is the log API.

start_afresh
submit_job 'echo 42; sleep 3600' '.spec.template.spec.terminationGracePeriodSeconds = 1'
has_answer() { rayferry logs "job/$job" | grep -x 42; }
await "its pod runs on a worker" find_worker "$running"
await "its log shows" has_answer

scale() { on manager -n rayferry scale deployment rayferry --replicas "$1"; }
trap 'scale 2' EXIT
scale 0
on manager -n rayferry wait --for delete pod -l app.kubernetes.io/name=rayferry --timeout 2m
# The manager may take a minute to notice one, and deletes namespaces until then.
check "no APIService is left without pods" lacks manager apiservices '.spec.service.namespace == "rayferry"'
on manager create namespace "$job"
on manager delete namespace "$job" --wait=false
await "another namespace can be deleted" lacks manager "namespace/$job" true

scale 2
on manager -n rayferry rollout status deployment rayferry --timeout 2m
await "its log shows again" has_answer
