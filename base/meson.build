base_lib = static_library(
  'base', 'chrono.cpp', 'json.cpp', 'json_text.cpp', 'log.cpp', 'text.cpp',
  include_directories: root, dependencies: [fmt, dependency('RapidJSON'), dependency('spdlog')],
)
base_dep = declare_dependency(link_with: base_lib, include_directories: root, dependencies: fmt)
