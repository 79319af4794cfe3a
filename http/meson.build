http_dep = declare_dependency(dependencies: kubeconfig_dep)
