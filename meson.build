project(
  'rayferry', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20', 'warning_level=2', 'buildtype=plain', 'optimization=2', 'b_staticpic=false',
    # Files are compiled several at a time, since their headers cost more than they do.
    'unity=on', 'unity_size=16',
  ],
)

cxx = meson.get_compiler('cpp')
# Designated initialisers leave fields out on purpose, and g++ takes the files of a unity build for headers.
add_project_arguments(cxx.get_supported_arguments('-Wno-missing-field-initializers', '-Wno-subobject-linkage'),
                      language: 'cpp')

root = include_directories('.')
fmt = dependency('fmt')
version_define = '-DRAYFERRY_VERSION="@0@"'.format(meson.project_version())
# Test code gains nothing from optimisation, and builds three times faster without.
unoptimised = ['optimization=0']

# Each folder adds the sources of its tests under its NAME. They become the program NAME_test, which links NAME_dep.
unit_tests = {}

subdir('base')
subdir('kubeconfig')
subdir('net')
subdir('http')
subdir('kube')
subdir('kueue')
subdir('adapter')
subdir('dispatcher')
subdir('server')
subdir('cli')

# The linker keeps the first copy of each template that it finds, so the unoptimised library must come last.
rayferry = executable('rayferry', 'cli/main.cpp', dependencies: [cli_dep, declare_dependency(link_with: parse_lib)],
                      install: true)
install_symlink('kubectl-rayferry', pointing_to: 'rayferry', install_dir: get_option('bindir'))
install_subdir('deploy/chart', install_dir: get_option('datadir') / 'rayferry')
install_subdir('examples', install_dir: get_option('datadir') / 'doc/rayferry')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/rayferry')
install_data('LICENSE', rename: 'copyright', install_dir: get_option('datadir') / 'doc/rayferry')

if get_option('tests')
  subdir('testing')
  subdir('e2e')
  foreach name, sources : unit_tests
    test(name, executable(name + '_test', sources, dependencies: [get_variable(name + '_dep'), testing_dep],
                          link_with: doctest_main, override_options: unoptimised))
  endforeach
endif
