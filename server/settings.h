#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/log.h"
#include "cli/support/command.h"
#include "dispatcher/model/options.h"

namespace rayferry::cli {

// All that `rayferry run` can be told.
struct Settings {
  dispatcher::Options options;
  bool leader_elect = true;
  std::string listen;
  std::string tls_listen;
  std::string tls_dir;
  Duration shutdown_delay = 0s;
  std::string log_api_namespace;  // Empty: the APIService is left alone.
  log::Level log_level = log::Level::kInfo;
  log::Format log_format = log::Format::kText;
};

// --config, and a flag for each setting.
std::vector<Flag> settings_flags();

// From the file of --config, and then from the flags, which win. An error names the file and key, or the
// flag.
using FileReader = std::function<Result<std::string>(const std::string& path)>;
Result<Settings> read_settings(const Arguments& arguments, const FileReader& read);

}  // namespace rayferry::cli
