standin_lib = static_library('standin', 'objects.cpp', dependencies: kube_dep)
standin_dep = declare_dependency(link_with: standin_lib, dependencies: kube_dep)
