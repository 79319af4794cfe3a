kube_lib = static_library(
  'kube',
  'api.cpp',
  'api_list.cpp',
  'cache.cpp',
  'discovery.cpp',
  'election.cpp',
  'events.cpp',
  'informer.cpp',
  'object.cpp',
  'packed_json.cpp',
  'quantity.cpp',
  'request.cpp',
  'schema.cpp',
  'selector.cpp',
  'watch_framer.cpp',
  'watcher.cpp',
  'wire.cpp',
  dependencies: base_dep,
)
kube_dep = declare_dependency(link_with: kube_lib, dependencies: base_dep)

unit_tests += {
  'kube': {
    'sources': files(
      'api_test.cpp',
      'cache_test.cpp',
      'discovery_test.cpp',
      'events_test.cpp',
      'informer_test.cpp',
      'object_test.cpp',
      'quantity_test.cpp',
      'schema_test.cpp',
      'selector_test.cpp',
      'watch_framer_test.cpp',
    ),
    'dependencies': [kube_dep],
  },
}
