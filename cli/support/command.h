#pragma once

#include "base/chrono.h"
#include "base/json.h"
#include "server/flags.h"

namespace rayferry::cli {

// These are the exit statuses.
inline constexpr int kFine = 0;
inline constexpr int kProblem = 1;
inline constexpr int kWrongUsage = 2;

using server::Arguments;
using server::Flag;

inline const Flag kNamespaceFlag{"--namespace", "NAME", "Namespace, in place of the context's", "-n"};
inline const Flag kOutputFlag{
    "--output", "FORMAT", "Print json or yaml in place of text", "-o", {"json", "yaml"}};

struct Command {
  std::string name;
  std::string summary;
  std::string example;      // This follows the program's name.
  std::vector<Flag> flags;  // Every command also has --kubeconfig and --context.
  std::function<int(const Arguments&)> run;
};

// These two print one line on standard error, and return the exit status.
int problem(std::string_view message);
int wrong_usage(std::string_view message);
inline int exit_status(const Result<>& result) { return result ? kFine : problem(result.error()); }

// Prints `value` in the format that --output asks for, or else prints `text`.
void print_result(const Arguments& arguments, const Json& value, std::string_view text = "");
// Prints one line at once, unless --output asks for a format.
void print_progress(const Arguments& arguments, std::string_view line);

Result<Duration> duration_flag(const Arguments& arguments, const std::string& name, Duration otherwise);
// Returns the kind and the name in the argument JOB, which is "KIND/NAME", "KIND NAME" or the name of a
// RayJob.
std::pair<std::string, std::string> job_argument(const Arguments& arguments);
int wrong_job_argument(const Arguments& arguments);

}  // namespace rayferry::cli
