# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq expands the filters.
# A job whose pod finds no node moves. One with a fault of its own is rejected after three tries. A user who has no
# access to the workers is told why, in the scheduler's and the kubelet's words.

start_afresh
user=$(make_user reader default rayferry-user)
restore() {
  on w1 uncordon --selector kubernetes.io/hostname
  upgrade --set-string config.start-timeout=5m
  rm -rf "$scratch"
}
trap restore EXIT
upgrade --set-string config.start-timeout=10s
explains() { says "$2" rayferry --kubeconfig "$user" explain "$1"; }
prefix=$job

on w1 cordon --selector kubernetes.io/hostname
on manager annotate multikueuecluster w2 rayferry.io/cordoned=true
submit_job 'echo started'
await "the user is told that it has no node" explains "job/$job" "cannot be scheduled on w1: 0/1 nodes are available"
sleep 15
check "it stays while no other worker would take it" has_pods w1
on manager annotate multikueuecluster w2 rayferry.io/cordoned-
await "it has run on the other worker" shows manager "job/$job" "$(condition Complete)"
check "it had one pod with a node" test "$(pods_ever)" == 1
on w1 uncordon --selector kubernetes.io/hostname

declare -A causes
pod=.spec.template.spec
# faulty_job NAME FILTER CAUSE
faulty_job() { job=$prefix-$1 && causes[job/$job]=$3 && submit_job true "$2"; }
faulty_job image "$pod.containers[0].image = \"localhost/no-such-image\"" no-such-image
faulty_job account "$pod.serviceAccountName = \"nobody\"" 'serviceaccount "nobody" not found'
faulty_job volume "$pod.volumes = [{name: \"v\", configMap: {name: \"absent\"}}] |
  $pod.containers[0].volumeMounts = [{name: \"v\", mountPath: \"/v\"}]" 'configmap "absent" not found'
faulty_job crash "$pod.restartPolicy = \"OnFailure\" |
  $pod.initContainers = [{name: \"init\", image: $pod.containers[0].image, command: [\"sh\", \"-c\", \"exit 3\"]}]" \
  'container init exited with code 3'
if [[ -n ${HAS_KUBERAY:-} ]]; then
  # faulty_ray_job NAME FILTER CAUSE: the filter changes the head's pod.
  faulty_ray_job() {
    job=$prefix-$1 && causes[rayjob/$job]=$3
    submit_ray RayJob "{entrypoint: \"true\", shutdownAfterJobFinishes: true,
                        rayClusterSpec: (\$cluster | .headGroupSpec.template.spec |= ($2))}"
  }
  faulty_ray_job account '.serviceAccountName = "nobody"' 'serviceaccount "nobody" not found'
  faulty_ray_job crash '.containers[0].command = ["exit 3"]' 'exited with code 3'
fi

for name in "${!causes[@]}"; do await "$name says why it does not start" explains "$name" "${causes[$name]}"; done
for name in "${!causes[@]}"; do
  timeout=400 await "$name is rejected" explains "$name" "could not start in 3 attempts"
  reason=$(rayferry --kubeconfig "$user" explain "$name" -o json | jq -r .reason)
  for part in "${causes[$name]}" "on w1: " "on w2: "; do check "the rejection has '$part'" says "$part" echo "$reason" >/dev/null; done
done
await "no pod is left" no_worker_has_pods
await "no quota is held" lacks manager workloads "($(condition QuotaReserved)) and ($(condition Finished) | not)"
