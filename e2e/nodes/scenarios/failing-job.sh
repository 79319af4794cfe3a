# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and the pod's shell expands the script.
# One pod of a Job fails, which decides it. It is evicted while its other pod ends, and does not run again.

start_afresh
submit_job 'trap "" TERM; until [ -e /tmp/end ]; do sleep 1; done; exit 1' \
  '.spec += {parallelism: 2, completions: 2, backoffLimit: 0}'
await "its pods run on a worker" find_worker "$running"
await "both do" shows "$worker" "job/$job" '.status.ready == 2'
# The pod may end before the command has returned.
on "$worker" exec "job/$job" -- touch /tmp/end || true
await "the manager shows FailureTarget" shows manager "job/$job" "$(condition FailureTarget)"
evict
check "its other pod had not yet ended" has_pods "$worker"
reopen manager

failed_or_ran_again() { shows manager "job/$job" "$(condition Failed)" || (($(pods_ever) > 2)); }
await "it has ended, or started again" failed_or_ran_again
check "it did not start again" test "$(pods_ever)" == 2
await "its quota is free" shows manager workloads "$(condition Finished)"
await "its pods have gone" no_worker_has_pods
check "it still has not started again" test "$(pods_ever)" == 2
