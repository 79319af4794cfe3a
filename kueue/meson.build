kueue_sources = files(
  'feature_gates.cpp',
  'messages.cpp',
  'multikueue.cpp',
  'preemption_gate.cpp',
  'queues.cpp',
  'release.cpp',
  'slices.cpp',
  'workload.cpp',
)
kueue_dependencies = [kube_dep]
kueue_lib = static_library('kueue', kueue_sources, dependencies: kueue_dependencies)
kueue_dep = declare_dependency(link_with: kueue_lib, dependencies: kueue_dependencies)

unit_tests += {'kueue': files(
  'feature_gates_test.cpp',
  'multikueue_test.cpp',
)}
