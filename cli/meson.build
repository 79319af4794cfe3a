# Apart, because the end-to-end tests grant the same.
permissions_dep = declare_dependency(
  link_with: static_library('permissions', 'permissions.cpp', dependencies: adapter_dep),
  dependencies: adapter_dep,
)

cli_sources = files(
  'abandon.cpp',
  'command.cpp',
  'cordon.cpp',
  'doctor.cpp',
  'drain.cpp',
  'editor.cpp',
  'explain.cpp',
  'findings.cpp',
  'front_proxy.cpp',
  'jobs.cpp',
  'join.cpp',
  'kuberay.cpp',
  'kueue_gates.cpp',
  'leave.cpp',
  'log_api.cpp',
  'log_budget.cpp',
  'log_dashboard.cpp',
  'log_keeper.cpp',
  'log_reading.cpp',
  'log_registration.cpp',
  'log_resume.cpp',
  'log_search.cpp',
  'log_source.cpp',
  'log_tail.cpp',
  'logs.cpp',
  'membership.cpp',
  'metrics.cpp',
  'occupancy.cpp',
  'release.cpp',
  'run.cpp',
  'session.cpp',
  'settings.cpp',
  'status.cpp',
  'story.cpp',
  'survey.cpp',
  'table.cpp',
  'terminal_text.cpp',
  'uncordon.cpp',
  'version.cpp',
  'webhook.cpp',
)
cli_dependencies = [permissions_dep, http_dep, dispatcher_dep, dependency('prometheus-cpp-core'), dependency('zlib')]
cli_lib = static_library('cli', cli_sources, dependencies: cli_dependencies,
                         cpp_args: '-DRAYFERRY_VERSION="@0@"'.format(meson.project_version()))
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_dependencies)

# It runs once, and takes far longer to compile with optimisation.
parse_lib = static_library('parse', 'parse.cpp', dependencies: [base_dep, dependency('CLI11')],
                           override_options: unoptimised)

unit_tests += {'cli': {
  'sources': files('admin_test.cpp', 'kueue_gates_test.cpp', 'log_registration_test.cpp', 'log_tail_test.cpp',
                   'log_test.cpp', 'settings_test.cpp', 'story_test.cpp', 'table_test.cpp', 'webhook_test.cpp'),
  'dependencies': [cli_dep],
}}
