fakes_lib = static_library(
  'fakes', 'batch.cpp', 'jobs.cpp', 'kuberay.cpp', 'kueue.cpp', 'loop.cpp', 'objects.cpp', 'operators.cpp',
  'queued_job.cpp', 'quota.cpp', 'scheduler.cpp', 'script.cpp', 'slices.cpp', 'webhooks.cpp', 'workload.cpp',
  dependencies: kube_dep,
)
fakes_dep = declare_dependency(link_with: fakes_lib, dependencies: kube_dep)

unit_tests += {'fakes': files('kueue_test.cpp', 'operators_test.cpp')}

subdir('ray')
