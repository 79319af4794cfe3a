relay_lib = static_library('relay', 'relay.cpp', dependencies: http_dep, override_options: unoptimised)
relay_dep = declare_dependency(link_with: relay_lib, dependencies: http_dep)

unit_tests += {'relay': files('relay_test.cpp')}
