# Whoever links this also links the fleet.
ray_dep = declare_dependency(link_with: static_library(
  'ray', 'kubelet.cpp', 'ray.cpp', 'runner.cpp',
  dependencies: [fakes_dep, http_dep], override_options: unoptimised,
))
