adapter_lib = static_library(
  'adapter', 'batch_job.cpp', 'built_in.cpp', 'custom.cpp', 'field.cpp', 'kind.cpp', 'pods.cpp', 'ray.cpp',
  dependencies: kube_dep,
)
adapter_dep = declare_dependency(link_with: adapter_lib, dependencies: kube_dep)

unit_tests += {'adapter': {'sources': files('adapter_test.cpp'), 'dependencies': [adapter_dep]}}
