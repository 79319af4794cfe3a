# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and jq and the pod expand the rest.
# A Ray user's day, with only the role rayferry-submitter: a folder is submitted, preempted, looked into with Ray's
# own client, a browser and a shell, and finishes on the other worker.

needs_kuberay
start_afresh
rejoin --with exec --with secrets
user=$(make_user submitter default rayferry-submitter)
stranger=$(make_user stranger elsewhere rayferry-submitter)
as_user() { rayferry --kubeconfig "$user" "$@"; }

project=$scratch/project
mkdir -p "$project"/{lib,bin}
head -c 17M /dev/urandom >"$project/weights.bin"
echo '*.ckpt' >"$project/.gitignore"
touch "$project/old.ckpt"
echo 'def square(n): return n * n' >"$project/lib/__init__.py"
install /dev/stdin "$project/bin/tool" <<<$'#!/bin/sh\nsha256sum <weights.bin'
cat >"$project/train.py" <<'PYTHON'
import lib, os, ray, subprocess, sys, time
on_worker = ray.remote(lambda n: lib.square(n))
print("ran", sys.argv[1:], os.environ["NOTE"], sum(ray.get([on_worker.remote(n) for n in range(10)])),
      os.path.exists("old.ckpt"), subprocess.getoutput("bin/tool"), flush=True)
while not os.path.exists("/tmp/done"):
    time.sleep(1)
PYTHON
expected="ran ['a  b', '\$HOME \"c\"'] \$(HOME) 285 False $(sha256sum <"$project/weights.bin")"
# The head gets no tasks, so the worker pod must have the code too. The dashboard demands a token.
on manager create -f examples/rayjob.yaml --dry-run=client -o json | jq '.spec.rayClusterSpec +=
  {rayVersion: "2.52.0", authOptions: {mode: "token"}} | .spec.rayClusterSpec.headGroupSpec.rayStartParams["num-cpus"] = "0"' \
  >"$scratch/template.json"
as_user submit --name "$job" -f "$scratch/template.json" --working-dir "$project" --worker-replicas 1 --env 'NOTE=$(HOME)' \
  -- python train.py 'a  b' '$HOME "c"' >"$scratch/log" &
submitting=$!
has_run() { (($(grep -cF "$expected" "$scratch/log") == $1)); }
timeout=600 await "the folder runs, with its files, modes and arguments" has_run 1
rm -r "$project"

find_worker "$running"
on "$worker" patch clusterqueue fleet --type merge --patch '{"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}}'
on "$worker" apply -f - <<<'{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}, "value": 100}'
on "$worker" create job urgent --image debian:12-slim --dry-run=client -o json -- sleep 3600 |
  jq '.metadata.labels = {"kueue.x-k8s.io/queue-name": "fleet", "kueue.x-k8s.io/priority-class": "urgent"} |
      .spec.template.spec.containers[0].resources.requests.cpu = "15"' | on "$worker" create -f -
timeout=600 await "it runs the same code again" has_run 2
check "it was preempted" says "evicted on $worker: Preempted" as_user explain "$job"
check "it is on the other worker" says "\"cluster\": \"$other\"" as_user explain "$job" -o json

# Kubernetes may drop output that is still on its way when the command ends, so this one waits until it has been read.
as_user exec "$job" -- sh -c 'head -c 200000000 /dev/zero; until test -e /tmp/read; do sleep 1; done' |
  { sleep 70; timeout 300 head -c 200000000 | wc -c || true; as_user exec "$job" -- touch /tmp/read; } >"$scratch/count" &
reading=$!
rayferry --kubeconfig "$user" dashboard "$job" --port 0 >"$scratch/address" &
serving=$!
await "the dashboard has an address" grep http "$scratch/address"
address=$(cat "$scratch/address")
ray_job() { RAY_API_SERVER_ADDRESS=$address "$RAY_BIN" job "$@"; }
mkdir "$scratch/large"
head -c 99M /dev/urandom >"$scratch/large/data"
check "Ray's client uploads 99 MiB, and follows the log" \
  says "$(sha256sum "$scratch/large/data" | cut -c 1-64)" ray_job submit --working-dir "$scratch/large" -- sha256sum data
check "it submits another job" ray_job submit --submission-id sleeper --no-wait -- sleep 3600
await "it reads its status" says RUNNING ray_job status sleeper
check "it lists it" says sleeper ray_job list
check "it stops it" says "'sleeper' was stopped" ray_job stop sleeper
check "it follows its log to the end" says "stopped" ray_job logs -f sleeper
page() {
  chromium --headless --no-sandbox --disable-background-networking --user-data-dir="$scratch/browser" \
    --virtual-time-budget=15000 --dump-dom "$address/#/jobs" 2>/dev/null | grep -o ">$job-[a-z0-9]*<"
}
await "a browser shows the job on its page" page
check "a command runs in the head pod" says "Node status" as_user exec "$job" -- ray status
check "the head pod's own log can be read" says "Ray runtime started" as_user logs "$job" --pod head
wait $reading
check "output waits for a reader that takes a long break" grep 200000000 "$scratch/count"

for command in "submit --queue fleet -- true" "dashboard $job" "exec $job -- true" "logs $job" "wait $job" "rerun $job"; do
  read -ra words <<<"$command"
  check "a user of another namespace is refused ${words[0]}" says forbidden rayferry --kubeconfig "$stranger" -n default "${words[@]}"
done
kill $serving

as_user exec "$job" -- touch /tmp/done
check "submit ends with the job's success" wait $submitting
check "the code has run twice in all" has_run 2
again=$(as_user rerun "$job" --no-wait)
await "it can be run again" shows manager "$again" '.status.jobDeploymentStatus == "Initializing"'
kubectl --kubeconfig "$user" delete rayjobs --all
no_code_is_left() {
  local cluster
  for cluster in manager "${workers[@]}"; do lacks "$cluster" configmaps '.metadata.name | startswith("rayferry-code")' || return; done
}
await "no cluster keeps the folder" no_code_is_left
