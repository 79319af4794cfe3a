#include "cli/support/command.h"

#include <iostream>

#include "base/text.h"
#include "base/yaml.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {

std::vector<Flag> Command::all_flags() const {
  std::vector<Flag> all = flags;
  all.push_back({"--kubeconfig", "FILE", "The manager's kubeconfig; by default found as kubectl finds it"});
  all.push_back({"--context", "NAME", "The kubeconfig's context, in place of the current one"});
  return all;
}

std::optional<Flag> Command::find_flag(std::string_view word) const {
  word = cut(word, "=").first;
  for (const Flag& flag : all_flags()) {
    if (word.starts_with('-') && (word == flag.name || word == flag.alias)) return flag;
  }
  return std::nullopt;
}

const Command* take_command(const std::vector<Command>& commands, std::vector<std::string>& words) {
  // Only the command tells which of the flags before it take a value, so each is tried.
  for (const Command& command : commands) {
    std::size_t at = 0;
    while (at < words.size() && words[at].starts_with('-') && words[at] != kCommandWords) {
      const auto flag = command.find_flag(words[at]);
      at += flag && !flag->value.empty() && !contains(words[at], "=") ? 2 : 1;
    }
    if (at >= words.size() || words[at] != command.name) continue;
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
    return &command;
  }
  return nullptr;
}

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

Result<std::map<std::string, std::string>> pairs_flag(const Arguments& arguments, const std::string& name) {
  std::map<std::string, std::string> pairs;
  for (const std::string& pair : arguments.values(name)) {
    const auto [key, value] = cut(pair, "=");
    if (key == pair || key.empty()) return Error{name + ": expected KEY=VALUE, not " + in_quotes(pair)};
    pairs[std::string(key)] = value;
  }
  return pairs;
}

Result<Json> labels_flag(const Arguments& arguments, const std::string& name) {
  const auto pairs = pairs_flag(arguments, name);
  if (!pairs) return Error{pairs.error()};
  Json labels;
  for (const auto& [key, value] : *pairs) {
    const std::string key_name = key.substr(key.find('/') + 1);
    if (key_name.empty() || !kube::is_label_value(key_name) || !kube::is_label_value(value))
      return Error{name + ": expected KEY=VALUE, not " + in_quotes(key + "=" + value)};
    labels.set(key, value);
  }
  return labels;
}

std::pair<std::string, std::string> split_job(const std::string& job) {
  const std::size_t slash = job.rfind('/');
  return {slash == std::string::npos ? "rayjob" : job.substr(0, slash), job.substr(slash + 1)};
}

std::pair<std::string, std::string> job_argument(const Arguments& arguments) {
  return split_job(join(arguments.values(kJobFlag.name), "/"));
}

std::string names_no_job(const std::string& job) {
  return in_quotes(job) + " names no job; write KIND/NAME, such as rayjob/train";
}

int wrong_job_argument(const Arguments& arguments) {
  return wrong_usage(names_no_job(join(arguments.values(kJobFlag.name), "/")));
}

}  // namespace rayferry::cli
