subdir('fault_proxy')
subdir('fleet')

harness_dependencies = [permissions_dep, fleet_dep, fault_proxy_dep]
harness_dep = declare_dependency(dependencies: harness_dependencies, link_with: static_library(
  'harness', 'accounts.cpp', 'controller.cpp', 'main.cpp', 'scenario.cpp', 'stage.cpp', 'steps.cpp',
  cpp_args: [
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  ],
  dependencies: harness_dependencies, override_options: unoptimised,
))
