fleet_deps = [fakes_dep, testing_dep]
fleet_lib = static_library(
  'fleet', 'cluster.cpp', 'control_plane.cpp', 'crds.cpp', 'dashboard.cpp', 'fleet.cpp', 'kueue.cpp',
  'operators.cpp', 'process.cpp', 'programs.cpp', 'scripted_node.cpp', 'wait.cpp',
  dependencies: fleet_deps, override_options: unoptimised,
)
fleet_dep = declare_dependency(link_with: fleet_lib, dependencies: fleet_deps)
executable('fleet', 'main.cpp', dependencies: [fleet_dep, ray_dep], override_options: unoptimised)
unit_tests += {'fleet': files('process_test.cpp')}
