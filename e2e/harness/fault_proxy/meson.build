fault_proxy_lib = static_library('fault_proxy', 'fault_proxy.cpp', dependencies: http_dep, override_options: unoptimised)
fault_proxy_dep = declare_dependency(link_with: fault_proxy_lib, dependencies: http2_server_dep)

unit_tests += {'fault_proxy': files('fault_proxy_test.cpp')}
