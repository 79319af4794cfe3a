pki_lib = static_library('pki', 'pki.cpp', dependencies: [base_dep, dependency('openssl')],
                         override_options: unoptimised)
pki_dep = declare_dependency(link_with: pki_lib, dependencies: base_dep)
