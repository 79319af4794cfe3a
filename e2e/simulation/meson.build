world_lib = static_library(
  'world', 'invariant_checker.cpp', 'invariant_checker_at_rest.cpp', 'process.cpp', 'world.cpp',
  dependencies: adapter_dep,
)
world_dep = declare_dependency(
  link_with: world_lib,
  dependencies: [dispatcher_dep, fakes_dep, memory_dep],
)

trial_lib = static_library(
  'trial', 'fault_injector.cpp', 'generator.cpp', 'infrastructure_faults.cpp', 'safeguards.cpp', 'trial.cpp',
  'user_faults.cpp',
  dependencies: adapter_dep,
)
simulation_dep = declare_dependency(link_with: trial_lib, dependencies: world_dep)
executable('simulate', 'main.cpp', dependencies: simulation_dep)

unit_tests += {'simulation': files(
  'backlog_test.cpp', 'elastic_test.cpp', 'kept_copies_test.cpp', 'only_ours_test.cpp', 'outcome_test.cpp',
  'partition_test.cpp', 'preemption_test.cpp', 'quirks_test.cpp', 'quota_automation_test.cpp', 'regressions_test.cpp',
  'safeguards_test.cpp', 'shared_fate_test.cpp', 'startup_test.cpp', 'stuck_test.cpp', 'teardown_test.cpp',
  'trial_test.cpp', 'world_test.cpp',
)}

comparison_dep = declare_dependency(
  link_with: static_library('comparison', 'comparison.cpp', dependencies: world_dep), dependencies: world_dep,
)
executable('placements', 'placements.cpp', dependencies: comparison_dep)
unit_tests += {'comparison': files('comparison_test.cpp')}
