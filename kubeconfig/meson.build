kubeconfig_lib = static_library(
  'kubeconfig', 'address.cpp', 'document.cpp', 'load.cpp', 'resolve.cpp',
  dependencies: [base_dep, boost],
)
kubeconfig_dep = declare_dependency(link_with: kubeconfig_lib, dependencies: base_dep)

unit_tests += {'kubeconfig': files(
  'load_test.cpp',
)}
