# shellcheck shell=bash
# The scripts in this folder share this file. It changes to the top of the checkout.
set -euo pipefail

# Paths that the user gave are relative to where the script was started.
absolute() { if [[ $1 == /* ]]; then echo "$1"; else echo "$started_in/$1"; fi; }
started_in=$PWD
for variable in CRD_DIR KUBEBUILDER_ASSETS; do
  [[ -z ${!variable:-} ]] || export "$variable=$(absolute "${!variable}")"
done
for variable in KUEUE_BIN KUBERAY_BIN RAY_BIN RAYFERRY_BIN RELEASED_BIN; do
  [[ ${!variable:-} != */* ]] || export "$variable=$(absolute "${!variable}")"
done
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# hack/setup puts the programs that Debian lacks in this folder.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/rayferry
export PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$tools/kubernetes/bin
PATH+=:$tools/helm/bin:$tools/prometheus/bin:$tools/actionlint/bin:$tools/ray/bin
PATH+=:$tools/containerd/bin:$tools/coredns/bin

step() { printf '\n==> %s\n' "$*"; }
have() { command -v "$1" >/dev/null; }
die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# A plain background job would ignore Ctrl-C.
in_background() {
  (
    trap - INT
    "$@"
  ) &
}

# If RAY_BIN is set at all, it is left alone. Set to nothing, it means that no Ray is used.
find_ray() { export RAY_BIN=${RAY_BIN-$(command -v ray)}; }

configure() { [[ -f build/build.ninja ]] || meson setup build; }

# This runs one compiler on each core, since ninja's default of two more only costs memory.
build() {
  step "Building"
  configure
  ninja -C build -j "$(getconf _NPROCESSORS_ONLN)" "$@"
}
