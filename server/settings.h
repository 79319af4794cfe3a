#pragma once

#include "base/log.h"
#include "dispatcher/model/options.h"
#include "server/flags.h"

namespace rayferry::server {

// These are all the settings of `rayferry run`.
struct Settings {
  dispatcher::Options options;
  bool leader_elect = true;
  std::string listen;
  std::string tls_listen;
  std::string tls_dir;
  Duration shutdown_delay = 0s;
  std::string log_api_namespace;  // If it is empty, the APIService is left alone.
  log::Level log_level = log::Level::kInfo;
  log::Format log_format = log::Format::kText;
};

// Returns --config, and a flag for each setting.
std::vector<Flag> settings_flags();
// The name must be that of one of those flags.
Flag settings_flag(std::string_view name);

// Reads the file of --config and then the flags, which win. An error names the file and key, or the flag.
using FileReader = std::function<Result<std::string>(const std::string& path)>;
Result<Settings> read_settings(const Arguments& arguments, const FileReader& read);

}  // namespace rayferry::server
