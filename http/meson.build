http_lib = static_library(
  'http', 'client.cpp', 'credentials.cpp', 'dial.cpp', 'plugin.cpp', 'server.cpp', 'tls.cpp', 'tunnel.cpp',
  'loop.cpp', 'socket.cpp', 'wire.cpp',  # These include Boost.
  dependencies: [kubeconfig_dep, dependency('boost', version: '>=1.81'), dependency('openssl', version: '>=3.0'),
                 dependency('threads')],
)
http_dep = declare_dependency(link_with: http_lib, dependencies: kubeconfig_dep)

unit_tests += {'http': files(
  'client_test.cpp',
  'credentials_test.cpp',
  'dial_test.cpp',
  'loop_test.cpp',
  'server_test.cpp',
  'wire_test.cpp',
)}
