# Debian describes Boost.URL and utfcpp only to cmake, which this build does not need.
boost = dependency('boost', version: '>=1.81')
cxx.has_header('utf8.h', required: true)

base_lib = static_library(
  'base', 'base64.cpp', 'chrono.cpp', 'compressor.cpp', 'file.cpp', 'text.cpp', 'url.cpp',
  'json.cpp', 'json_text.cpp', 'log.cpp', 'yaml.cpp',
  include_directories: root,
  implicit_include_directories: false,  # Otherwise base/yaml.h would hide libyaml's <yaml.h>.
  dependencies: [
    boost, cxx.find_library('boost_url'), dependency('absl_strings'), dependency('absl_time'), dependency('libcrypto'),
    dependency('libzstd'), dependency('RapidJSON'), dependency('spdlog'), dependency('yaml-0.1'), dependency('yaml-cpp'),
    fmt,
  ],
)
base_dep = declare_dependency(link_with: base_lib, include_directories: root, dependencies: fmt)

unit_tests += {'base': files(
  'chrono_test.cpp',
  'json_test.cpp',
  'text_test.cpp',
)}
