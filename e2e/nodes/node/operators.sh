# shellcheck shell=bash disable=SC2154 # node/main sets the variables.
# Kueue, or the fake Kueue, and KubeRay run as plain processes on the node.

# Kinds are written GROUP/VERSION/KIND. These are the ones that Kueue 0.19 ships webhooks for.
fake_kinds=(batch/v1/job ray.io/v1/ray{job,cluster,service} jobset.x-k8s.io/v1alpha2/jobset)
job_kinds=(
  "${fake_kinds[@]}" kubeflow.org/v2beta1/mpijob kubeflow.org/v1/{jax,paddle,pytorch,tf,xgboost}job
  trainer.kubeflow.org/v1alpha1/trainjob workload.codeflare.dev/v1beta2/appwrapper
  sparkoperator.k8s.io/v1beta2/sparkapplication /v1/pod
)
serving_kinds=(apps/v1/{deployment,statefulset} leaderworkerset.x-k8s.io/v1/leaderworkerset)
own_kinds=(kueue.x-k8s.io/v1beta2/{workload,clusterqueue,resourceflavor})

# webhooks mutate|validate OPERATIONS KIND...
webhooks() {
  local verb=$1 operations=$2 entry group version kind resources exempt
  for entry in "${@:3}"; do
    IFS=/ read -r group version kind <<<"$entry"
    resources=${kind}s exempt="[{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kueue-system]}]"
    [[ $kind != workload || $operations != *UPDATE* ]] || resources+=", workloads/status"
    [[ $group != kueue.x-k8s.io ]] || exempt=[]
    cat <<YAML
- name: $kind.kueue.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  namespaceSelector: {matchExpressions: $exempt}
  rules: [{apiGroups: ["$group"], apiVersions: [$version], resources: [$resources], operations: [$operations]}]
  clientConfig:
    url: https://127.0.0.1:9443/$verb-${group//./-}-$version-$kind
    caBundle: $(base64 -w 0 "$home/ca.crt")
YAML
  done
}

# register Mutating|Validating: takes the webhooks as its input.
register() {
  kubectl create -f - >/dev/null <<YAML
apiVersion: admissionregistration.k8s.io/v1
kind: $1WebhookConfiguration
metadata: {name: kueue-${1,}-webhook-configuration}
webhooks:
$(cat)
YAML
}

# Apart from how it is reached, this is the configuration that Kueue ships, less the kinds that have no CRD here.
start_real_kueue() {
  cat >"$home/kueue.yaml" <<YAML
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
internalCertManagement: {enable: false}
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: 9443, certDir: $home/serving}
featureGates: {VisibilityOnDemand: false}
clientConnection: {qps: 300, burst: 500}
controller:
  groupKindConcurrency:
    {Workload.kueue.x-k8s.io: 10, Job.batch: 5, Pod: 5, LocalQueue.kueue.x-k8s.io: 5, ClusterQueue.kueue.x-k8s.io: 5}
integrations:
  frameworks:
    [batch/job, ray.io/rayjob, ray.io/raycluster, ray.io/rayservice, jobset.x-k8s.io/jobset, pod, deployment, statefulset]
YAML
  kubectl -n kueue-system create configmap kueue-manager-config \
    --from-file "controller_manager_config.yaml=$home/kueue.yaml" >/dev/null
  # Kueue reads a certificate from this fixed place even though its metrics are off.
  install -D -t /etc/kueue/metrics/certs "$home"/serving/*
  spawn kueue "$KUEUE_BIN" --kubeconfig "$admin" --config "$home/kueue.yaml"
  {
    webhooks mutate CREATE "${job_kinds[@]}" "${own_kinds[@]}"
    webhooks mutate CREATE,UPDATE "${serving_kinds[@]}"
  } | register Mutating
  webhooks validate CREATE,UPDATE "${job_kinds[@]}" "${serving_kinds[@]}" "${own_kinds[@]}" \
    kueue.x-k8s.io/v1beta2/cohort | register Validating
}

start_fake_kueue() {
  spawn kueue build/e2e/nodes/prepare kueue "$admin" "$home/serving"
  webhooks mutate CREATE,UPDATE "${fake_kinds[@]}" kueue.x-k8s.io/v1beta2/workload | register Mutating
}

suspends_queued_jobs() {
  kubectl create job probe --image none --dry-run=client -o json |
    jq '.metadata.labels["kueue.x-k8s.io/queue-name"] = "probe"' |
    kubectl create -f - --dry-run=server -o json | jq --exit-status .spec.suspend
}

start_kueue() {
  kubectl create namespace kueue-system >/dev/null
  if [[ -n ${KUEUE_BIN:-} ]]; then start_real_kueue; else start_fake_kueue; fi
  await "Kueue's webhook" suspends_queued_jobs
}

start_kuberay() {
  spawn kuberay "$KUBERAY_BIN" --enable-leader-election=false --metrics-addr 0 --health-probe-bind-address 0
}
