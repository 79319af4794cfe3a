# doctest is one header. Debian describes it only to cmake, which this build does not need.
cxx.has_header('doctest/doctest.h', required: true)
doctest_main = static_library('doctest_main', 'doctest_main.cpp', override_options: unoptimised)

subdir('memory')

testing_dependencies = [http_dep, memory_dep]
testing_dep = declare_dependency(dependencies: testing_dependencies, link_with: static_library(
  'testing', 'http_rig.cpp', 'pki.cpp', dependencies: testing_dependencies,
  # The files are compiled apart, so that a program without doctest can link pki.cpp.
  override_options: unoptimised + ['unity=off'],
))
