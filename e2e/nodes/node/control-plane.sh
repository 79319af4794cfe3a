# shellcheck shell=bash disable=SC2154 # node/main sets the variables.
# etcd, the API server, the controller manager, the scheduler and DNS.

start_api_server() {
  # Debian's etcd cannot report progress on request, and a watch with no resourceVersion waits for a report.
  spawn etcd etcd --data-dir "$home/etcd" --unsafe-no-fsync --experimental-watch-progress-notify-interval 1s
  spawn kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --feature-gates WatchList=false \
    --bind-address "$address" --advertise-address "$address" --service-cluster-ip-range "$service_range" \
    --tls-cert-file "$home/serving/tls.crt" --tls-private-key-file "$home/serving/tls.key" \
    --client-ca-file "$home/ca.crt" --authorization-mode Node,RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$home/tokens.crt" --service-account-signing-key-file "$home/tokens.key" \
    --kubelet-client-certificate "$home/admin.crt" --kubelet-client-key "$home/admin.key" \
    --kubelet-preferred-address-types InternalIP \
    --requestheader-client-ca-file "$home/proxy-ca.crt" --requestheader-allowed-names front-proxy-client \
    --requestheader-username-headers X-Remote-User --requestheader-group-headers X-Remote-Group \
    --requestheader-extra-headers-prefix X-Remote-Extra- \
    --proxy-client-cert-file "$home/proxy.crt" --proxy-client-key-file "$home/proxy.key"
}

# Call this after the CRDs are installed, since the garbage collector looks for new ones only twice a minute.
start_controllers() {
  # On a busy machine a kubelet may be silent for a while.
  spawn kube-controller-manager kube-controller-manager --kubeconfig "$admin" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file "$home/tokens.key" --root-ca-file "$home/ca.crt" \
    --flex-volume-plugin-dir "$home/flex" --node-monitor-grace-period 5m
  spawn kube-scheduler kube-scheduler --kubeconfig "$admin" --leader-elect=false --secure-port 0
  cat >"$home/Corefile" <<COREFILE
.:53 {
  bind $address
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $admin $name
    pods insecure
  }
}
COREFILE
  spawn coredns coredns -conf "$home/Corefile"
}
