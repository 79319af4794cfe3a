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

bool print_structured(const Arguments& arguments, const Json& value) {
  if (!arguments.has(kOutputFlag.name)) return false;
  const std::string text = arguments.value(kOutputFlag.name) == "json" ? value.pretty() : to_yaml(value);
  std::cout << text << (text.ends_with('\n') ? "" : "\n");
  return true;
}

}  // namespace rayferry::cli
