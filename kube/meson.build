kube_lib = static_library(
  'kube',
  'api.cpp',
  'api_list.cpp',
  'cache.cpp',
  'informer.cpp',
  'object.cpp',
  'packed_json.cpp',
  'quantity.cpp',
  'request.cpp',
  'selector.cpp',
  'watch_framer.cpp',
  'watcher.cpp',
  'wire.cpp',
  dependencies: base_dep,
)
kube_dep = declare_dependency(link_with: kube_lib, dependencies: base_dep)
