scenario_files = files(
  'fleet_test.cpp',
)
executable(
  'e2e_test', 'controller.cpp', 'main.cpp', 'scenario.cpp', 'stage.cpp', scenario_files,
  cpp_args: [
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  ],
  dependencies: [permissions_dep, fleet_dep, relay_dep, doctest], override_options: unoptimised,
)
