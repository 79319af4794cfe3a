# The clusters in memory must keep up with rayferry, so they alone are optimised. They are linked first, because the
# linker keeps the first copy of each template that it finds.
measuring_lib = static_library(
  'measuring', 'chart.cpp', 'figures.cpp', 'measure.cpp', 'scale.cpp', 'side_by_side.cpp', 'tables.cpp',
  cpp_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
  dependencies: fleet_dep, override_options: unoptimised,
)
executable(
  'bench', 'kept.cpp', 'main.cpp', 'memory_cluster.cpp', 'memory_fleet.cpp', 'streams.cpp', 'work.cpp',
  dependencies: [fakes_dep, memory_dep, fleet_dep, declare_dependency(link_with: measuring_lib)],
)
