executable('soak', 'soak.cpp', dependencies: harness_dep, override_options: unoptimised)
