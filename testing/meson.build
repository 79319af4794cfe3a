# doctest is one header. Debian describes it only to cmake, which this build does not need.
cxx.has_header('doctest/doctest.h', required: true)
doctest_main = static_library('doctest_main', 'doctest_main.cpp', override_options: unoptimised)

subdir('memory')

testing_dependencies = [http_dep, memory_dep]
# The benchmark's clusters must keep up with rayferry, so this server is optimised.
http2_server_dep = declare_dependency(dependencies: http_dep, link_with: static_library(
  'http2_server', 'http2/server.cpp', 'http2/session.cpp', dependencies: [http_dep, nghttp2, dependency('openssl')],
))
# These are two libraries, so that a program without doctest can use the second.
testing_dep = declare_dependency(dependencies: [testing_dependencies, http2_server_dep], link_with: [
  static_library('http_rig', 'http_rig.cpp', dependencies: testing_dependencies, override_options: unoptimised),
  static_library('pki', 'pki.cpp', dependencies: testing_dependencies, override_options: unoptimised),
])
