memory_lib = static_library(
  'memory', 'api_server.cpp', 'catalogue.cpp', 'cluster.cpp', 'exchange.cpp', 'faults.cpp',
  'garbage_collector.cpp', 'network.cpp', 'patch.cpp', 'rules.cpp', 'status.cpp', 'watch.cpp',
  dependencies: kube_dep,
)
memory_dep = declare_dependency(link_with: memory_lib, dependencies: kube_dep)

# The scenarios run the same tests against a real API server.
contract_sources = files('contract.cpp', 'contract_session.cpp')

unit_tests += {'memory': [files('api_server_test.cpp', 'network_test.cpp'), contract_sources]}
