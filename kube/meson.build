kube_sources = files(
  'client/api.cpp',
  'client/api_list.cpp',
  'client/cache.cpp',
  'client/discovery.cpp',
  'client/election.cpp',
  'client/events.cpp',
  'client/informer.cpp',
  'client/watch_framer.cpp',
  'client/wire.cpp',
  'meta/object.cpp',
  'meta/packed_json.cpp',
  'meta/quantity.cpp',
  'meta/request.cpp',
  'meta/schema.cpp',
  'meta/selector.cpp',
)
kube_dependencies = [base_dep]
kube_lib = static_library('kube', kube_sources, dependencies: kube_dependencies)
kube_dep = declare_dependency(link_with: kube_lib, dependencies: kube_dependencies)

unit_tests += {'kube': files(
  'client/api_test.cpp',
  'client/cache_test.cpp',
  'client/discovery_test.cpp',
  'client/election_test.cpp',
  'client/events_test.cpp',
  'client/informer_test.cpp',
  'client/watch_framer_test.cpp',
  'meta/object_test.cpp',
  'meta/quantity_test.cpp',
  'meta/schema_test.cpp',
  'meta/selector_test.cpp',
)}
