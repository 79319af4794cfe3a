# Part of every build, so that it keeps compiling.
fuzz_targets = static_library('fuzz_targets', 'targets.cpp', dependencies: base_dep, override_options: unoptimised)

# Needs clang: see hack/fuzz. Takes three files of kube/ to spare an instrumented build of the HTTP layer.
executable(
  'fuzz', '../../kube/meta/quantity.cpp', '../../kube/meta/selector.cpp', '../../kube/client/watch_framer.cpp',
  link_whole: fuzz_targets, dependencies: kubeconfig_dep, link_args: '-fsanitize=fuzzer', build_by_default: false,
)
