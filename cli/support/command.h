#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace rayferry::cli {

// Exit statuses.
inline constexpr int kFine = 0;
inline constexpr int kProblem = 1;
inline constexpr int kWrongUsage = 2;

struct Flag {
  std::string name;   // "--namespace"; without dashes, a positional argument: "JOB".
  std::string value;  // What the help calls its value: "FILE". Empty: it takes none.
  std::string help;
  std::string alias;                 // "-n"
  std::vector<std::string> choices;  // Empty: anything.
  bool required = false;
  bool repeated = false;
};

inline const Flag kNamespaceFlag{"--namespace", "NAME", "Namespace, in place of the context's", "-n"};
inline const Flag kOutputFlag{
    "--output", "FORMAT", "Print json or yaml in place of text", "-o", {"json", "yaml"}};

// What the command line holds, by the names of the flags. One that takes no value holds "true" or "false".
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;

  bool has(const std::string& name) const { return given.contains(name); }
  bool on(const std::string& name) const { return value(name) == "true"; }
  // Empty if it was not given.
  std::string value(const std::string& name) const { return has(name) ? given.at(name).back() : ""; }
  std::vector<std::string> values(const std::string& name) const {
    return has(name) ? given.at(name) : std::vector<std::string>();
  }
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;      // What follows the program's name.
  std::vector<Flag> flags;  // Besides --kubeconfig and --context, which all have.
  std::function<int(const Arguments&)> run;
};

// Each prints one line on standard error, and returns the exit status.
int problem(std::string_view message);
int wrong_usage(std::string_view message);

// Prints `value` in the format of --output; false if none was asked for.
bool print_structured(const Arguments& arguments, const Json& value);

}  // namespace rayferry::cli
