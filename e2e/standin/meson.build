standin_lib = static_library(
  'standin', 'batch.cpp', 'jobs.cpp', 'kuberay.cpp', 'kueue.cpp', 'loop.cpp', 'objects.cpp', 'operators.cpp',
  'queued_job.cpp', 'quota.cpp', 'scheduler.cpp', 'script.cpp', 'webhooks.cpp', 'workload.cpp',
  dependencies: kube_dep,
)
standin_dep = declare_dependency(link_with: standin_lib, dependencies: kube_dep)

unit_tests += {
  'standin': {'sources': files('kueue_test.cpp', 'operators_test.cpp'), 'dependencies': [standin_dep, memory_dep]},
}
