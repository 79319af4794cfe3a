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
inline const Flag kJobFlag{.name = "JOB",
                           .value = "KIND/NAME",
                           .help = "The job; a name without a kind means a RayJob",
                           .required = true,
                           .repeated = true};

struct Command {
  std::string name;
  std::string summary;
  std::string example;      // This follows the program's name.
  std::vector<Flag> flags;  // Every command also has --kubeconfig and --context.
  std::function<int(const Arguments&)> run;
  // If this is set, whatever follows "--" becomes the values of `kCommandWords`, just as it was typed.
  bool takes_command = false;

  std::vector<Flag> all_flags() const;
  // The word may be a name or an alias, and may have "=VALUE" at its end.
  std::optional<Flag> find_flag(std::string_view word) const;
};
inline const std::string kCommandWords = "--";

// Returns the command that one of the words names, and takes that word out. As in kubectl, flags may come
// first.
const Command* take_command(const std::vector<Command>& commands, std::vector<std::string>& words);

// These two print one line on standard error, and return the exit status.
int problem(std::string_view message);
int wrong_usage(std::string_view message);
inline int exit_status(const Result<>& result) { return result ? kFine : problem(result.error()); }

// Prints `value` in the format that --output asks for, or else prints `text`.
void print_result(const Arguments& arguments, const Json& value, std::string_view text = "");
// Prints one line at once, unless --output asks for a format.
void print_progress(const Arguments& arguments, std::string_view line);

Result<Duration> duration_flag(const Arguments& arguments, const std::string& name, Duration otherwise);
// Reads the values of a repeated flag, each of which is KEY=VALUE.
Result<std::map<std::string, std::string>> pairs_flag(const Arguments& arguments, const std::string& name);
// This is like `pairs_flag`, for the labels of an object.
Result<Json> labels_flag(const Arguments& arguments, const std::string& name);

// Returns the kind and the name in "KIND/NAME", or in the name of a RayJob.
std::pair<std::string, std::string> split_job(const std::string& job);
// Does that for the argument JOB, which may also be "KIND NAME".
std::pair<std::string, std::string> job_argument(const Arguments& arguments);
std::string names_no_job(const std::string& job);
int wrong_job_argument(const Arguments& arguments);

}  // namespace rayferry::cli
