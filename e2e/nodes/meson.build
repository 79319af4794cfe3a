executable('prepare', 'prepare.cpp', dependencies: fleet_dep, override_options: unoptimised)
