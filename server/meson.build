server_sources = files(
  'daemon.cpp',
  'logs/api.cpp',
  'logs/budget.cpp',
  'logs/front_proxy.cpp',
  'logs/keeper.cpp',
  'logs/reading.cpp',
  'logs/registration.cpp',
  'logs/relay.cpp',
  'logs/request.cpp',
  'logs/resume.cpp',
  'logs/search.cpp',
  'logs/source.cpp',
  'logs/tail.cpp',
  'metrics.cpp',
  'settings.cpp',
  'webhook.cpp',
)
server_dependencies = [dispatcher_dep, http_dep, dependency('prometheus-cpp-core'), dependency('zlib')]
server_lib = static_library('server', server_sources, dependencies: server_dependencies, cpp_args: version_define)
server_dep = declare_dependency(link_with: server_lib, dependencies: server_dependencies)

unit_tests += {'server': files(
  'logs/logs_test.cpp',
  'logs/registration_test.cpp',
  'logs/tail_test.cpp',
  'settings_test.cpp',
  'webhook_test.cpp',
)}
