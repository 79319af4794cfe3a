# shellcheck shell=bash disable=SC2154 # steps.sh sets the variables.
# w1 is reached through a ClusterProfile. In the chart's pods a plugin gets tokens that soon expire, and no request fails.

[[ -n ${NODES_STATE:-} ]] || skip "it mounts this machine's kubectl, which only the nodes of hack/nodes can do"
start_afresh
in_kueue() { on "$1" -n kueue-system "${@:2}"; }
source=$(on manager get multikueuecluster w1 -o json | jq .spec.clusterSource)
set_source() { on manager patch multikueuecluster w1 --type json --patch "[{op: replace, path: /spec/clusterSource, value: $1}]"; }
restore() {
  set_source "$source"
  upgrade --set-json config.access-providers=null --set-json volumes=[] --set-json volumeMounts=[]
  on manager -n rayferry delete secret plugin
  on manager delete -f e2e/scenarios/cluster-profile-crd.yaml
  rm -rf "$scratch"
}
trap restore EXIT

# No token may last less than ten minutes. So each is bound to a Secret, which is deleted once its stated time is over.
cat >"$scratch/run" <<'SCRIPT'
set -e
issuer() { /tools/kubectl --kubeconfig /plugin/kubeconfig -n kueue-system "$@"; }
end=$(($(date +%s) + 20))
issuer create secret generic "until-$end-$HOSTNAME-$$" >/dev/null
token=$(issuer create token rayferry-w1 --bound-object-kind Secret --bound-object-name "until-$end-$HOSTNAME-$$")
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
         "status": {"token": "%s", "expirationTimestamp": "%s"}}' "$token" "$(date -u -d "@$end" +%FT%TZ)"
SCRIPT
revoke_expired() {
  in_kueue w1 get secrets -o name | awk -F- -v now="$(date +%s)" '/^secret\/until-/ && $2 < now' |
    xargs -r kubectl --context w1 -n kueue-system delete --wait=false >>"$scratch/revoked"
}
on w1 config view --minify --flatten -o json >"$scratch/kubeconfig"
on manager -n rayferry create secret generic plugin --from-file "$scratch/run" --from-file "$scratch/kubeconfig"
on manager create -f e2e/scenarios/cluster-profile-crd.yaml
on manager wait --for condition=Established -f e2e/scenarios/cluster-profile-crd.yaml
jq '{apiVersion: "multicluster.x-k8s.io/v1alpha1", kind: "ClusterProfile", metadata: {name: "w1"},
     status: {accessProviders: [{name: "issuer", cluster: .clusters[0].cluster}]}}' "$scratch/kubeconfig" |
  in_kueue manager create -f -
set_source '{clusterProfileRef: {name: w1}}'
cat >"$scratch/values" <<YAML
config:
  access-providers:
  - name: issuer
    execConfig: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [/plugin/run], interactiveMode: Never}
volumes:
- {name: plugin, secret: {secretName: plugin}}
- {name: kubectl, hostPath: {path: $(realpath "$(command -v kubectl)"), type: File}}
volumeMounts:
- {name: plugin, mountPath: /plugin}
- {name: kubectl, mountPath: /tools/kubectl, readOnly: true}
YAML
upgrade --values "$scratch/values"
check "the pods' root is read-only" says true on manager -n rayferry get deployment rayferry \
  -o 'jsonpath={.spec.template.spec.containers[0].securityContext.readOnlyRootFilesystem}'

has_completed() { revoke_expired && shows manager "job/$job" "$(condition Complete)"; }
prefix=$job
end=$((SECONDS + 80))
while ((SECONDS < end)); do
  job=$prefix-$SECONDS
  submit_job true '.metadata.annotations["rayferry.io/clusters"] = "w1"'
  await "it has run on w1" has_completed
done
check "several tokens have been revoked" test "$(sort -u "$scratch/revoked" | wc -l)" -ge 4
for pod in $(on manager -n rayferry get pods -l app.kubernetes.io/name=rayferry -o 'jsonpath={.items[*].metadata.name}'); do
  codes=$(on manager get --raw "/api/v1/namespaces/rayferry/pods/$pod:8080/proxy/metrics" | grep -o 'cluster="w1",code="[^"]*"' | sort -u)
  check "$pod has had answers from w1" grep -q 200 <<<"$codes"
  check "none was a refusal of its token" test -z "$(grep 401 <<<"$codes")"
  check "it has connected to w1 just once" test "$(on manager -n rayferry logs "$pod" | grep -E 'connected.*w1' -c)" == 1
done
