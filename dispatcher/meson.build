dispatcher_lib = static_library(
  'dispatcher',
  # The decision: pure functions.
  'adoption.cpp', 'attempt.cpp', 'cluster.cpp', 'conditions.cpp', 'copies.cpp', 'decide.cpp', 'decision.cpp',
  'ending.cpp', 'filters.cpp', 'finished.cpp', 'hosted.cpp', 'leftovers.cpp', 'offers.cpp', 'outage.cpp', 'outcome.cpp',
  'plan.cpp', 'quirks.cpp', 'quota.cpp', 'ranked.cpp', 'record.cpp', 'restore.cpp', 'retention.cpp', 'room.cpp',
  'routes.cpp', 'teardown.cpp', 'travel.cpp', 'wishes.cpp', 'workload.cpp',
  # What feeds it.
  'access.cpp', 'fleet.cpp', 'index.cpp', 'site.cpp', 'sizes.cpp', 'worker.cpp',
  # What obeys it.
  'controller.cpp', 'kept_copies.cpp', 'line.cpp', 'runner.cpp',
  dependencies: [adapter_dep, kubeconfig_dep],
)
dispatcher_dep = declare_dependency(link_with: dispatcher_lib, dependencies: [adapter_dep, kubeconfig_dep])

unit_tests += {'dispatcher': {
  'sources': files('decide_test.cpp', 'order_test.cpp', 'quota_test.cpp'),
  'dependencies': [dispatcher_dep],
}}
