# shellcheck shell=bash disable=SC2034 # The scenarios read the variables.
# What the scenarios are written with. A scenario fails when a command in it does.

workers=(w1 w2)
kinds=rayjobs,rayservices,rayclusters,jobs
# Events outlive their job, so no two runs may share a name.
job=$0-$RANDOM
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

on() { kubectl --context "$1" "${@:2}"; }

skip() {
  echo "Skipped: $*"
  exit 77
}

needs_kuberay() { [[ -n ${HAS_KUBERAY:-} ]] || skip "it needs Ray and the real KubeRay: set KUBERAY_BIN"; }
needs_kueue() { [[ -z ${NODES_STATE:-} || -n ${KUEUE_BIN:-} ]] || skip "it needs the real Kueue: set KUEUE_BIN"; }

fail() {
  echo "Failed: $*"
  local cluster
  for cluster in manager "${workers[@]}"; do
    echo "--- $cluster"
    on "$cluster" get "$kinds,workloads,pods" || true
  done
  echo "--- rayferry"
  on manager -n rayferry logs -l app.kubernetes.io/name=rayferry --tail 25 || true
  exit 1
}

# check WHAT COMMAND...
check() {
  "${@:2}" || fail "expected that $1"
  echo "ok: $1"
}

# await WHAT COMMAND...: the limit is reached only when something is broken, so it allows for a busy machine.
await() {
  local deadline=$((SECONDS + ${timeout:-120}))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "waited in vain until $1"
    sleep 1
  done
  echo "ok: $1"
}

# count CLUSTER OBJECTS FILTER: for how many of the objects the jq filter holds.
count() { on "$1" get "$2" --ignore-not-found -o json | jq --slurp "[.[] | (.items // [.])[] | select($3)] | length"; }
# These ask whether the filter holds for some objects, or for none. Neither holds if the cluster does not answer.
shows() { count "$@" | grep -qvx 0; }
lacks() { count "$@" | grep -qx 0; }

# condition TYPE: a filter for `shows`.
condition() { echo "any(.status.conditions[]?; .type == \"$1\" and .status == \"True\")"; }

# A pod that is being deleted counts until its containers have ended.
live='.status.phase | IN("Succeeded", "Failed") | not'
has_pods() { shows "$1" pods "$live"; }
has_no_pods() { lacks "$1" pods "$live"; }
no_worker_has_pods() { has_no_pods w1 && has_no_pods w2; }

# find_worker FILTER: sets `worker` to the one with a pod for which the filter holds, and `other` to the other.
find_worker() {
  if shows w1 pods "$1"; then
    worker=w1 other=w2
  elif shows w2 pods "$1"; then
    worker=w2 other=w1
  else
    return 1
  fi
}
running='.status.phase == "Running"'

# Prints how many pods the job has ever had, on all workers together.
pods_ever() {
  local cluster
  for cluster in "${workers[@]}"; do on "$cluster" get events --field-selector reason=Scheduled -o json; done |
    jq --slurp --arg job "$job" '[.[].items[].involvedObject | select(.name | startswith($job)).uid] | unique | length'
}

stop_policy() { on "$1" patch clusterqueue fleet --type merge --patch "{\"spec\": {\"stopPolicy\": \"$2\"}}" >/dev/null; }

# Has the manager's Kueue evict the job, as a preemption would. Its queue admits nothing until `reopen`.
evict() {
  stop_policy manager HoldAndDrain
  await "the manager's Kueue has evicted it" shows manager workloads "$(condition Evicted)"
}
reopen() { stop_policy "$1" None; }

is_empty() { lacks "$1" "$kinds,workloads,pods" true; }

# Removes all jobs, by force if need be, so that one failure does not spoil the scenarios after it.
empty() {
  on "$1" delete "$kinds,workloads" --all --wait=false >/dev/null
  on "$1" delete pods --all --force &>/dev/null
  on "$1" get "$kinds,workloads" -o name |
    xargs -r kubectl --context "$1" patch --type merge --patch '{"metadata": {"finalizers": null}}' &>/dev/null
  is_empty "$1"
}

start_afresh() {
  local cluster
  for cluster in manager "${workers[@]}"; do
    is_empty "$cluster" || await "$cluster has no jobs" empty "$cluster"
    reopen "$cluster"
  done
  on manager annotate multikueueclusters --all rayferry.io/cordoned- >/dev/null
}

# make_user NAME NAMESPACE ROLE: prints the path of a kubeconfig that has only that role, in that namespace.
make_user() {
  local file=$scratch/$1.kubeconfig
  {
    on manager create namespace "$2" --dry-run=client -o json
    on manager -n "$2" create serviceaccount "$1" --dry-run=client -o json
    on manager -n "$2" create rolebinding "$1" --clusterrole "$3" --serviceaccount "$2:$1" --dry-run=client -o json
  } | on manager apply -f - &>/dev/null
  on manager config view --minify --flatten -o json |
    jq --arg token "$(on manager -n "$2" create token "$1")" '.users[0].user = {token: $token}' >"$file"
  echo "$file"
}

# rejoin FLAG...: joins both workers again.
rejoin() {
  local name
  for name in "${workers[@]}"; do rayferry join "$name" --worker-context "$name" "$@" >/dev/null; done
}

# upgrade HELM-OPTION...: returns once the old pods have gone, so the options must change the pods.
upgrade() {
  local old
  mapfile -t old < <(on manager -n rayferry get pods -l app.kubernetes.io/name=rayferry -o name)
  helm --kube-context manager upgrade rayferry deploy/chart -n rayferry --reset-then-reuse-values "$@" --wait >/dev/null &&
    on manager -n rayferry wait --for delete --timeout 2m "${old[@]}"
}

# says TEXT COMMAND...: holds if the command prints the text, whatever its exit status is.
says() { grep -F -- "$1" <<<"$("${@:2}" 2>&1)"; }

# submit_job SCRIPT [FILTER]: a batch Job that runs the shell script, as the jq filter changes it.
submit_job() {
  on manager create job "$job" --image debian:12-slim --dry-run=client -o json -- sh -c "$1" |
    jq '.spec.template.spec.containers[0].resources.requests.cpu = "100m"' | submit "${2:-.}"
}

# submit_ray KIND FILTER [JQ-OPTION...]: the filter makes the spec. $cluster in it is a Ray cluster that is only a head.
submit_ray() {
  on manager create -f examples/rayjob.yaml --dry-run=client -o json |
    jq "${@:3}" "(.spec.rayClusterSpec | del(.workerGroupSpecs)) as \$cluster | .spec = ($2)" | submit ".kind = \"$1\""
}

# The webhook sets managedBy.
submit() {
  jq --arg job "$job" ".metadata = {name: \$job, labels: {\"kueue.x-k8s.io/queue-name\": \"fleet\"}} | $1" |
    on manager create -f -
}
