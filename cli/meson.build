# This is a library of its own, because the end-to-end tests grant the same permissions.
permissions_dep = declare_dependency(
  link_with: static_library('permissions', 'support/permissions.cpp', dependencies: adapter_dep),
  dependencies: adapter_dep,
)

cli_sources = files(
  'commands/abandon.cpp',
  'commands/completion.cpp',
  'commands/cordon.cpp',
  'commands/dashboard.cpp',
  'commands/doctor.cpp',
  'commands/drain.cpp',
  'commands/exec.cpp',
  'commands/explain.cpp',
  'commands/jobs.cpp',
  'commands/join.cpp',
  'commands/leave.cpp',
  'commands/logs.cpp',
  'commands/queues.cpp',
  'commands/release.cpp',
  'commands/rerun.cpp',
  'commands/run.cpp',
  'commands/status.cpp',
  'commands/submit.cpp',
  'commands/sync_queues.cpp',
  'commands/uncordon.cpp',
  'commands/version.cpp',
  'commands/wait.cpp',
  'inspect/explanation.cpp',
  'inspect/facts.cpp',
  'inspect/fleet_view.cpp',
  'inspect/listing.cpp',
  'inspect/manager_findings.cpp',
  'inspect/occupancy.cpp',
  'inspect/worker_findings.cpp',
  'job/gateway_client.cpp',
  'job/log_reader.cpp',
  'job/log_resume.cpp',
  'job/outcome.cpp',
  'job/remote_command.cpp',
  'membership/availability.cpp',
  'membership/editor.cpp',
  'membership/enrolment.cpp',
  'membership/membership.cpp',
  'membership/missing_queues.cpp',
  'membership/token.cpp',
  'submit/archive.cpp',
  'submit/creation.cpp',
  'submit/flags.cpp',
  'submit/folder.cpp',
  'submit/fresh_job.cpp',
  'submit/ignore.cpp',
  'submit/runtime_env.cpp',
  'support/client.cpp',
  'support/command.cpp',
  'support/session.cpp',
  'support/table.cpp',
  'support/terminal_text.cpp',
)
cli_dependencies = [server_dep, permissions_dep, dependency('libarchive')]
cli_lib = static_library('cli', cli_sources, dependencies: cli_dependencies, cpp_args: version_define)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_dependencies)

# This code runs once, and takes far longer to compile with optimisation.
parse_lib = static_library('parse', 'support/parse.cpp', dependencies: [base_dep, dependency('CLI11')],
                           override_options: unoptimised)

unit_tests += {'cli': files(
  'commands/admin_test.cpp',
  'inspect/explanation_test.cpp',
  'job/local_origin_test.cpp',
  'job/log_resume_test.cpp',
  'submit/flags_test.cpp',
  'submit/folder_test.cpp',
  'submit/fresh_job_test.cpp',
  'support/table_test.cpp',
)}
