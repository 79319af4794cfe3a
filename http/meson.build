nghttp2 = dependency('libnghttp2', version: '>=1.50')
http_lib = static_library(
  'http', 'call.cpp', 'client.cpp', 'credentials.cpp', 'http2.cpp', 'http2_pool.cpp', 'plugin.cpp', 'relay.cpp',
  'server.cpp', 'transport.cpp', 'websocket.cpp', 'wire.cpp',
  dependencies: [net_dep, boost, nghttp2, dependency('openssl'), cxx.find_library('wslay')],
  cpp_args: '-DBOOST_PROCESS_USE_STD_FS',
)
http_dep = declare_dependency(link_with: http_lib, dependencies: net_dep)

unit_tests += {'http': net_tests + files(
  'client_test.cpp',
  'credentials_test.cpp',
  'http2_test.cpp',
  'relay_test.cpp',
  'server_test.cpp',
  'websocket_test.cpp',
  'wire_test.cpp',
)}
