# The targets are part of every build, so that they keep compiling.
fuzz_targets = static_library('fuzz_targets', 'targets.cpp', dependencies: base_dep, override_options: unoptimised)

# hack/fuzz builds this with clang. It takes only three files of kube/, to avoid an instrumented build of the rest.
executable(
  'fuzz', '../../kube/meta/quantity.cpp', '../../kube/meta/selector.cpp', '../../kube/client/watch_framer.cpp',
  link_whole: fuzz_targets, dependencies: kubeconfig_dep, link_args: '-fsanitize=fuzzer', build_by_default: false,
)
