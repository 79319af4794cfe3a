adapter_sources = files(
  'batch_job.cpp',
  'built_in.cpp',
  'custom.cpp',
  'elastic.cpp',
  'field_path.cpp',
  'kind.cpp',
  'pods.cpp',
  'ray/dashboard.cpp',
  'ray/job.cpp',
  'ray/kinds.cpp',
  'ray/log_source.cpp',
  'ray/startup.cpp',
  'ray/submission.cpp',
  'ray/version.cpp',
  'startup.cpp',
)
adapter_dependencies = [kueue_dep]
adapter_lib = static_library('adapter', adapter_sources, dependencies: adapter_dependencies)
adapter_dep = declare_dependency(link_with: adapter_lib, dependencies: adapter_dependencies)

unit_tests += {'adapter': files(
  'adapter_test.cpp',
  'ray/submission_test.cpp',
  'startup_test.cpp',
)}
