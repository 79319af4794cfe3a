#pragma once

#include "cli/submit/flags.h"

namespace rayferry::cli {

// Parses YAML that must be a mapping, or empty. An error starts with `source`.
Result<Json> mapping_in(const Result<std::string>& text, const std::string& source);
// Merges Ray's runtime environment from the template and the flags, and takes the local folder out of it.
Result<> read_runtime_env(const Arguments& arguments, SubmitOptions& options);

}  // namespace rayferry::cli
