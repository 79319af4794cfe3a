http_lib = static_library(
  'http', 'client.cpp', 'credentials.cpp', 'plugin.cpp', 'server.cpp', 'wire.cpp',
  dependencies: [net_dep, boost, dependency('openssl')],
  cpp_args: '-DBOOST_PROCESS_USE_STD_FS',
)
http_dep = declare_dependency(link_with: http_lib, dependencies: net_dep)

unit_tests += {'http': net_tests + files(
  'client_test.cpp',
  'credentials_test.cpp',
  'server_test.cpp',
  'wire_test.cpp',
)}
