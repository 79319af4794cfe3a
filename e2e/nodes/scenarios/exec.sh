# shellcheck shell=bash disable=SC2154,SC2016 # steps.sh sets the variables, and the pod expands the rest.
# `rayferry exec` works as kubectl's does, once a worker has granted the right to it.

start_afresh
rejoin --without exec
user=$(make_user submitter default rayferry-submitter)
submit_job 'sleep 3600' '.spec.template.spec.terminationGracePeriodSeconds = 1'
await "its pod runs on a worker" find_worker "$running"
in_job() { rayferry --kubeconfig "$user" exec "job/$job" "$@"; }

await "the worker has not granted it" says "join $worker --with exec" in_job -- true
rejoin --with exec
await "a command runs" in_job -- true
status=0
in_job -- sh -c 'echo "$0"; echo errors >&2; exit 7' 'two  words; $HOME' >"$scratch/out" 2>"$scratch/err" || status=$?
check "its words, streams and exit status are kept" \
  test "$(cat "$scratch/out")|$(cat "$scratch/err")|$status" == 'two  words; $HOME|errors|7'
head -c 20M /dev/urandom >"$scratch/data"
# Kubernetes may drop output that is still on its way when the command ends, so the input stays open until it is back.
is_back() { cmp -s "$scratch/data" "$scratch/back"; }
echo_data() { { cat "$scratch/data" && await "the data is back" is_back >&2; } | in_job -i -- cat >"$scratch/back"; }
check "20 MiB go in and come out" echo_data
in_terminal() { sleep 5 | script -qec "stty rows 31 cols 97; rayferry --kubeconfig $user exec job/$job -it -- $1" /dev/null; }
# The size is sent only once the command has started.
check "a terminal has its size" says "31 97" in_terminal "timeout --foreground 60 sh -c 'until stty size | grep ^31; do sleep 0.2; done'"
check "a missing program is named" says no-such-program in_job -- no-such-program
