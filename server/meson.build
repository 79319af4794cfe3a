server_sources = files(
  'daemon.cpp',
  'gateway/access_review.cpp',
  'gateway/clusters.cpp',
  'gateway/dashboard_log.cpp',
  'gateway/exec_request.cpp',
  'gateway/front_proxy.cpp',
  'gateway/gateway.cpp',
  'gateway/job_request.cpp',
  'gateway/log_request.cpp',
  'gateway/proxy_request.cpp',
  'gateway/route.cpp',
  'logs/budget.cpp',
  'logs/keeper.cpp',
  'logs/registration.cpp',
  'logs/search.cpp',
  'logs/source.cpp',
  'logs/tail.cpp',
  'metrics.cpp',
  'queue_summary.cpp',
  'settings.cpp',
  'webhook.cpp',
)
server_dependencies = [dispatcher_dep, http_dep, dependency('prometheus-cpp-core'), dependency('zlib')]
server_lib = static_library('server', server_sources, dependencies: server_dependencies, cpp_args: version_define)
server_dep = declare_dependency(link_with: server_lib, dependencies: server_dependencies)

unit_tests += {'server': files(
  'gateway/gateway_test.cpp',
  'logs/logs_test.cpp',
  'logs/registration_test.cpp',
  'logs/tail_test.cpp',
  'settings_test.cpp',
  'webhook_test.cpp',
)}
