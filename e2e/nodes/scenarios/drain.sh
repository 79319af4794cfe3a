# shellcheck shell=bash disable=SC2154 # steps.sh sets the variables.
# A Job that ignores SIGTERM is requeued. Its next pod, and the word "drained", wait until the old pod has ended.

start_afresh
submit_job 'trap "" TERM; sleep 3600' '.spec.template.spec.terminationGracePeriodSeconds = 20'
await "its pod runs on a worker" find_worker "$running"

drain() {
  rayferry drain "$worker" --requeue --timeout 3m | grep drained && has_no_pods "$worker"
}
drain &
draining=$!
# The old pod is looked for second, so if both are seen, both existed at once.
await "the other worker has a pod" has_pods "$other"
alone=true
has_no_pods "$worker" || alone=false
drained=true
wait $draining || drained=false
echo "The new pod came after the old had ended: $alone. \"drained\" came after that: $drained."
check "both waited for the old pod" test "$alone $drained" == "true true"
check "it had two pods" test "$(pods_ever)" == 2
