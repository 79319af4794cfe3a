base_lib = static_library(
  'base', 'base64.cpp', 'chrono.cpp', 'digest.cpp', 'file.cpp', 'heap_trimmer.cpp', 'json.cpp', 'json_text.cpp',
  'log.cpp', 'text.cpp', 'url.cpp', 'yaml.cpp',
  include_directories: root,
  dependencies: [fmt, dependency('libcrypto'), dependency('RapidJSON'), dependency('spdlog'), dependency('yaml-cpp')],
)
base_dep = declare_dependency(link_with: base_lib, include_directories: root, dependencies: fmt)

unit_tests += {'base': files(
  'chrono_test.cpp',
  'json_test.cpp',
  'text_test.cpp',
)}
