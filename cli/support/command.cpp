#include "cli/support/command.h"

#include <iostream>

#include "base/text.h"
#include "base/yaml.h"

namespace rayferry::cli {

int problem(std::string_view message) {
  std::cerr << "rayferry: " << printable(message) << '\n';
  return kProblem;
}

int wrong_usage(std::string_view message) {
  problem(message);
  return kWrongUsage;
}

void print_result(const Arguments& arguments, const Json& value, std::string_view text) {
  if (!arguments.has(kOutputFlag.name)) {
    std::cout << text;
    return;
  }
  const std::string data = arguments.value(kOutputFlag.name) == "json" ? value.pretty() : to_yaml(value);
  std::cout << data << (data.ends_with('\n') ? "" : "\n");
}

void print_progress(const Arguments& arguments, std::string_view line) {
  if (!arguments.has(kOutputFlag.name)) std::cout << printable(line) << '\n' << std::flush;
}

Result<Duration> duration_flag(const Arguments& arguments, const std::string& name, Duration otherwise) {
  const auto duration = arguments.has(name) ? parse_duration(arguments.value(name)) : otherwise;
  return duration ? duration : Error{name + ": " + duration.error()};
}

std::pair<std::string, std::string> job_argument(const Arguments& arguments) {
  const std::string job = join(arguments.values("JOB"), "/");
  const std::size_t slash = job.rfind('/');
  return {slash == std::string::npos ? "rayjob" : job.substr(0, slash), job.substr(slash + 1)};
}

int wrong_job_argument(const Arguments& arguments) {
  return wrong_usage(in_quotes(join(arguments.values("JOB"), "/")) +
                     " names no job; write KIND/NAME, such as rayjob/train");
}

}  // namespace rayferry::cli
