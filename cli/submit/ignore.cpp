#include "cli/submit/ignore.h"

#include <fnmatch.h>

#include <filesystem>
#include <span>

#include "base/text.h"

namespace rayferry::cli {
namespace {

using Steps = std::span<const std::string>;

bool matches(Steps pattern, Steps path) {
  if (path.empty()) return false;
  const std::string& step = pattern.front();
  const bool is_last = pattern.size() == 1;
  if (step == "**") return is_last || matches(pattern.subspan(1), path) || matches(pattern, path.subspan(1));
  if (fnmatch(step.c_str(), path.front().c_str(), 0) != 0) return false;
  // A pattern that matches a folder also matches all below it, unless it ends in a bare star.
  return is_last ? path.size() == 1 || step != "*" : matches(pattern.subspan(1), path.subspan(1));
}

std::vector<std::string> steps_of(std::string_view path) {
  const std::filesystem::path whole(path);
  return {whole.begin(), whole.end()};
}

}  // namespace

IgnorePatterns::IgnorePatterns(std::string_view text) {
  for (const std::string& line : split(text, '\n')) {
    const bool negated = line.starts_with('!');
    const std::string pattern = line.substr(negated ? 1 : 0);
    std::vector<std::string> steps = steps_of(pattern);
    if (line.starts_with('#') || steps.empty() || pattern == "/" || pattern == "**/") continue;
    if (steps.front() == "/") {
      steps.erase(steps.begin());
    } else if (steps.size() == 1 || (steps.size() == 2 && steps.back().empty())) {
      steps.insert(steps.begin(), "**");
    }
    if (steps.empty()) continue;
    if (steps.back().empty()) steps.back() = "**";
    patterns_.push_back({negated, std::move(steps)});
  }
}

bool IgnorePatterns::ignores(std::string_view path) const {
  const std::vector<std::string> steps = steps_of(path);
  bool ignored = false;
  for (const Pattern& pattern : patterns_) {
    if (ignored == pattern.negated && matches(pattern.steps, steps)) ignored = !ignored;
  }
  return ignored;
}

}  // namespace rayferry::cli
