memory_lib = static_library(
  'memory', 'api_server.cpp', 'catalogue.cpp', 'cluster.cpp', 'exchange.cpp', 'faults.cpp',
  'garbage_collector.cpp', 'network.cpp', 'patch.cpp', 'rules.cpp', 'status.cpp', 'watch.cpp',
  dependencies: kube_dep,
)
memory_dep = declare_dependency(link_with: memory_lib, dependencies: kube_dep)
