# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and the pod's shell expands the script.
# A batch Job with only a queue label runs once, on a worker. Its log and its end show on the manager.

start_afresh
submit_job 'echo $((6 * 7)); until [ -e /tmp/end ]; do sleep 1; done'
await "its pod runs on a worker" find_worker "$running"
has_answer() { rayferry logs "job/$job" | grep -x 42; }
await "its log shows through the manager" has_answer
check "the manager has no pod of it" has_no_pods manager
# The pod may end before the command has returned.
on "$worker" exec "job/$job" -- touch /tmp/end || true
await "it is Complete on the manager" shows manager "job/$job" "$(condition Complete)"
await "its quota is free" shows manager workloads "$(condition Finished)"
check "it had one pod" test "$(pods_ever)" == 1
