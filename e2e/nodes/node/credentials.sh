# shellcheck shell=bash disable=SC2154 # node/main sets the variables.
# A cluster's certificates and kubeconfigs.

# certificate FILE SUBJECT [OPTION...]: writes FILE.crt and FILE.key.
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
    -subj "$2" -out "$home/$1.crt" -keyout "$home/$1.key" "${@:3}" 2>>"$home/openssl.log"
}

# issue AUTHORITY FILE SUBJECT [OPTION...]
issue() {
  certificate "$2" "$3" -CA "$home/$1.crt" -CAkey "$home/$1.key" -addext basicConstraints=CA:FALSE "${@:4}"
}

# kubeconfig FILE SUBJECT
kubeconfig() {
  issue ca "$1" "$2"
  cat >"$home/$1.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: $name
contexts: [{name: $name, context: {cluster: $name, user: $name}}]
clusters:
- name: $name
  cluster: {server: "https://$address:6443", certificate-authority-data: $(base64 -w 0 "$home/ca.crt")}
users:
- name: $name
  user:
    client-certificate-data: $(base64 -w 0 "$home/$1.crt")
    client-key-data: $(base64 -w 0 "$home/$1.key")
YAML
}

make_credentials() {
  mkdir -p "$home/serving"
  certificate ca "/CN=$name-ca"
  certificate tokens /CN=tokens
  certificate proxy-ca /CN=front-proxy-ca
  issue proxy-ca proxy /CN=front-proxy-client
  # The API server, the kubelet and Kueue all serve with this one.
  issue ca serving/tls "/CN=$name" \
    -addext "subjectAltName=IP:$address,IP:127.0.0.1,IP:${service_range%0/*}1,DNS:kubernetes.default.svc"
  kubeconfig admin /O=system:masters/CN=admin
  kubeconfig kubelet "/O=system:nodes/CN=system:node:$name"
}
