# shellcheck shell=bash disable=SC2154 # node/main sets the variables.
# What runs pods: containerd, the kubelet and kube-proxy. They create no cgroup, so no limit is enforced.

socket=$home/containerd.sock

# Every container starts from this specification. Ray is mounted into it, since Ray's image holds only the rest.
write_base_spec() {
  ctr oci spec | jq --arg ray "${RAY_ENVIRONMENT:-}" 'del(.process.rlimits) |
    .mounts += [$ray | select(. != "") | {source: ., destination: ., type: "bind", options: ["rbind", "ro"]}]' \
    >"$home/base-spec.json"
}

start_containerd() {
  mkdir -p "$home/cni"
  cat >"$home/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$pod_range"}}]}
JSON
  write_base_spec
  cat >"$home/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "$socket"
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "localhost/pause:latest"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$home/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "$home/base-spec.json"
options = {BinaryName = "$PWD/e2e/nodes/node/crun-without-cgroups"}
TOML
  spawn containerd containerd --config "$home/containerd.toml"
  await containerd test -S "$socket"
  local image
  for image in pause base ${RAY_ENVIRONMENT:+ray}; do
    ctr --address "$socket" --namespace k8s.io images import "$tools/images/$image.tar" >/dev/null
  done
}

start_kubelet() {
  cat >"$home/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$socket
authentication: {x509: {clientCAFile: $home/ca.crt}}
tlsCertFile: $home/serving/tls.crt
tlsPrivateKeyFile: $home/serving/tls.key
clusterDNS: [$address]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: $home/flex
cgroupsPerQOS: false
enforceNodeAllocatable: []
cpuCFSQuota: false
failSwapOn: false
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
# The disk and the memory are the machine's, and how full they are is not this node's business.
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
YAML
  spawn kubelet kubelet --config "$home/kubelet.yaml" --kubeconfig "$home/kubelet.kubeconfig" --node-ip "$address"
  # The zeros keep it from changing the kernel's settings.
  spawn kube-proxy kube-proxy --kubeconfig "$admin" --proxy-mode iptables --cluster-cidr "$pod_range" \
    --oom-score-adj "$(</proc/self/oom_score_adj)" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
}
