# shellcheck shell=bash
# Runs the commands under "Install on real clusters" in the README, with a name in place of IMAGE.

commands=$(sed -n '/^## Install on real clusters/,/^```$/p' README.md | sed '1,/^```sh$/d; $d')
check "the README has commands" test -n "$commands"
if [[ -n ${RAYFERRY_BIN:-} ]]; then
  echo "RAYFERRY_BIN is set, so the command that builds and installs the package is left out."
  commands=$(grep -v hack/deb <<<"$commands")
fi

# bash -e would let a failure on the left of && pass, so each command's status is looked at before the next one.
bash -c "set -T; trap '((\$? == 0)) || exit 1; echo \"+ \$BASH_COMMAND\"' DEBUG
  ${commands//IMAGE/${IMAGE:-localhost/rayferry}}" || fail "one of the README's commands failed"

has_copy() { shows w1 rayjob/on-a-worker true || shows w2 rayjob/on-a-worker true; }
await "a worker has the example's copy" has_copy
