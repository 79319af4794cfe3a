harness_dependencies = [permissions_dep, fleet_dep, relay_dep, doctest]
harness_dep = declare_dependency(dependencies: harness_dependencies, link_with: static_library(
  'harness', 'controller.cpp', 'main.cpp', 'scenario.cpp', 'stage.cpp', 'steps.cpp',
  cpp_args: [
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  ],
  dependencies: harness_dependencies, override_options: unoptimised,
))

executable(
  'e2e_test',
  'admins_test.cpp', 'changes_test.cpp', 'chart_test.cpp', 'connection_test.cpp', 'contract_test.cpp',
  'defaults_test.cpp', 'eviction_test.cpp', 'existing_cluster_test.cpp', 'fleet_test.cpp', 'leader_test.cpp', 'leftovers_test.cpp',
  'life_cycle_test.cpp', 'logs_test.cpp', 'lost_reply_test.cpp', 'manager_queue_test.cpp', 'manual_test.cpp',
  'migration_test.cpp', 'nomination_test.cpp', 'operators_test.cpp',
  'other_kinds_test.cpp', 'outage_test.cpp', 'outcome_test.cpp',
  'placement_test.cpp', 'ray_kinds_test.cpp', 'refusal_test.cpp', 'run_test.cpp', 'teardown_test.cpp',
  'travel_test.cpp', 'trust_test.cpp', 'upgrade_test.cpp',
  'users_test.cpp', 'version_skew_test.cpp', 'waiting_test.cpp',
  dependencies: [harness_dep, contract_dep, ray_dep], override_options: unoptimised,
)
executable('soak', 'soak.cpp', dependencies: harness_dep, override_options: unoptimised)
