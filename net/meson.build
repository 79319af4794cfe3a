net_lib = static_library(
  'net', 'dial.cpp', 'loop.cpp', 'socket.cpp', 'tls.cpp', 'tunnel.cpp',
  dependencies: [kubeconfig_dep, boost, dependency('openssl', version: '>=3.0'), dependency('threads')],
)
net_dep = declare_dependency(link_with: net_lib, dependencies: kubeconfig_dep)

# These tests drive the folder through an HTTP client, so they are part of http_test.
net_tests = files(
  'dial_test.cpp',
  'loop_test.cpp',
)
