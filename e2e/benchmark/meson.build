# The clusters in memory must keep up with rayferry, so they alone are optimised.
memory_fleet_lib = static_library('memory_fleet', 'kept.cpp', 'memory_cluster.cpp', 'memory_fleet.cpp', 'streams.cpp',
                                  'work.cpp', dependencies: fleet_dep)
executable(
  'bench', 'chart.cpp', 'figures.cpp', 'main.cpp', 'measure.cpp', 'scale.cpp', 'side_by_side.cpp', 'tables.cpp',
  cpp_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
  link_with: memory_fleet_lib, dependencies: [fleet_dep, memory_dep], override_options: unoptimised,
)
