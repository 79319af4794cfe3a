memory_lib = static_library(
  'memory', 'api_server.cpp', 'catalogue.cpp', 'cluster.cpp', 'exchange.cpp', 'faults.cpp',
  'garbage_collector.cpp', 'network.cpp', 'patch.cpp', 'rules.cpp', 'status.cpp', 'watch.cpp',
  dependencies: kube_dep,
)
memory_dep = declare_dependency(link_with: memory_lib, dependencies: kube_dep)

contract_lib = static_library(
  'contract', 'contract.cpp', 'contract_session.cpp',
  dependencies: [kube_dep, doctest], override_options: unoptimised,
)
contract_dep = declare_dependency(link_with: contract_lib, dependencies: kube_dep)

unit_tests += {'memory': {'sources': files('api_server_test.cpp', 'network_test.cpp'),
                          'dependencies': [memory_dep, contract_dep]}}
unit_tests += {'election': {'sources': files('../../kube/election_test.cpp'), 'dependencies': [memory_dep]}}
