# shellcheck shell=bash
# rayferry's namespace is deleted while it runs. It goes, and can be installed again.

start_afresh
values=$(helm --kube-context manager get values rayferry -n rayferry -o yaml)
serves_logs() { shows manager apiservice/v1.logs.rayferry.io "$(condition Available)"; }
await "the log API is served" serves_logs
on manager delete namespace rayferry --wait=false
await "the namespace has gone" lacks manager namespace/rayferry true
check "so has the APIService" lacks manager apiservice/v1.logs.rayferry.io true

helm --kube-context manager install rayferry deploy/chart -n rayferry --create-namespace -f - --wait <<<"$values" >/dev/null
await "the log API is served again" serves_logs
