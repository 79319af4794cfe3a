# shellcheck shell=bash disable=SC2154,SC2034 # steps.sh sets and reads the variables.
# A RayCluster is resized on the manager under a job that keeps running. Then Ray's own autoscaler adds a worker to a
# RayJob and removes it. The quota of both clusters follows.

needs_kuberay
needs_kueue
start_afresh
timeout=300

uses() {
  shows "$1" clusterqueue/fleet ".status.flavorsUsage[0].resources | any(.name == \"cpu\" and .total == \"$2\")"
}
both_use() { uses manager "$1" && uses "$worker" "$1"; }
has_ray_workers() { [[ $(count "$worker" pods ".metadata.labels[\"ray.io/node-type\"] == \"worker\" and $running") == "$1" ]]; }
has_printed() { says "$1" rayferry logs "rayjob/$job" >/dev/null; }
has_succeeded() { shows manager "rayjob/$job" '.status.jobDeploymentStatus == "Complete" and .status.jobStatus == "SUCCEEDED"'; }
# submit_elastic KIND FILTER [JQ-OPTION...]: the filter changes the example's spec.
submit_elastic() {
  on manager create -f examples/rayjob.yaml --dry-run=client -o json |
    jq "${@:3}" ".spec |= (del(.managedBy) | .rayClusterSpec.workerGroupSpecs[0] += {minReplicas: 0, maxReplicas: 3} | $2)" |
    submit ".kind = \"$1\" | .metadata.annotations[\"kueue.x-k8s.io/elastic-job\"] = \"true\""
}
# program CODE: an entrypoint in which `see(n)` waits until Ray has n workers.
program() {
  printf 'python -u -c "%s"' "import ray, time; ray.init()
see = lambda n: (all(time.sleep(1) is None for _ in iter(lambda: sum(x['Alive'] for x in ray.nodes()), n + 1)), print('workers:', n))
$1" | tr '\n' ';'
}

cluster=$job
submit_elastic RayCluster '.rayClusterSpec | .workerGroupSpecs[0].replicas = 1'
await "its head runs on a worker" find_worker "$running"
await "both clusters charge for a head and one worker" both_use 2
head=$(on "$worker" get pods -l ray.io/node-type=head -o 'jsonpath={.items[*].metadata.uid}')
job=$cluster-guest
# shellcheck disable=SC2016 # jq expands the filter.
submit_ray RayJob '{entrypoint: $entrypoint, submissionMode: "HTTPMode", clusterSelector: {"ray.io/cluster": $host}}' \
  --arg host "$cluster" --arg entrypoint "$(program 'see(1); see(3); see(1)')"
await "the job sees one worker" has_printed "workers: 1"
scale() { on manager patch raycluster "$cluster" --type json --patch "[{op: replace, path: /spec/workerGroupSpecs/0/replicas, value: $1}]"; }
scale 3
await "both clusters charge for three workers" both_use 4
await "the job sees three workers" has_printed "workers: 3"
scale 1
await "both clusters charge for one worker again" both_use 2
await "the job has succeeded" has_succeeded
check "it has had one attempt" lacks manager "rayjob/$job" '.metadata.annotations["rayferry.io/past-attempts"]'
check "the head is the same" shows "$worker" pods ".metadata.uid == \"$head\" and $running"
on manager delete "raycluster/$cluster" "rayjob/$job"
await "no pod is left" no_worker_has_pods

job=$cluster-auto
# shellcheck disable=SC2016 # jq expands the filter.
submit_elastic RayJob '.entrypoint = $entrypoint | .rayClusterSpec |= (
    .enableInTreeAutoscaling = true | .autoscalerOptions.idleTimeoutSeconds = 15 | .workerGroupSpecs[0].replicas = 0 |
    .headGroupSpec.rayStartParams["num-cpus"] = "0")' \
  --arg entrypoint "$(program "time.sleep(5); print(ray.get(ray.remote(lambda: 6 * 7).remote())); see(0); time.sleep(30)")"
await "its head runs on a worker" find_worker "$running"
await "both clusters charge for the head, the autoscaler and the submitter" both_use 2
await "both clusters charge for the worker that the autoscaler has added" both_use 3
await "that worker runs" has_ray_workers 1
await "both clusters charge for that worker no more" both_use 2
check "the job still runs" shows manager "rayjob/$job" '.status.jobStatus == "RUNNING"'
await "the worker has run the task" has_printed 42
await "the job has succeeded" has_succeeded
check "it has had one attempt" lacks manager "rayjob/$job" '.metadata.annotations["rayferry.io/past-attempts"]'
await "no quota is held" both_use 0
