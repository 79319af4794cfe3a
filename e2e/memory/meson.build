memory_dep = declare_dependency(dependencies: kube_dep)
