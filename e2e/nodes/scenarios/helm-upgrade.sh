# shellcheck shell=bash
# Jobs with only a queue label are created while `helm upgrade` replaces the pods. Each of 1,000 or more gets managedBy.

start_afresh
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
on manager create job trial --image debian:12-slim --dry-run=client -o json |
  jq '.metadata.labels["kueue.x-k8s.io/queue-name"] = "fleet" | . as $job | range(50) | $job' >"$scratch/jobs"
touch "$scratch/answers"

while (($(wc -l <"$scratch/answers") < 1000)); do
  upgrade --set-string "podAnnotations.round=$RANDOM" &
  upgrading=$!
  while kill -0 $upgrading 2>/dev/null; do
    on manager create --dry-run=server --validate=false -f "$scratch/jobs" \
      -o 'jsonpath={.spec.managedBy}{"\n"}' >>"$scratch/answers"
  done
  check "the pods were replaced" wait $upgrading
done
missed=$(grep -cvx kueue.x-k8s.io/multikueue "$scratch/answers" || true)
echo "$missed of $(wc -l <"$scratch/answers") jobs got no managedBy."
check "none was missed" test "$missed" == 0
