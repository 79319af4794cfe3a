kube_lib = static_library(
  'kube',
  'quantity.cpp',
  'selector.cpp',
  dependencies: base_dep,
)
kube_dep = declare_dependency(link_with: kube_lib, dependencies: base_dep)
