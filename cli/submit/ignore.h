#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rayferry::cli {

// The patterns of one .gitignore or .rayignore. They are matched as Ray matches them, which differs from git
// in that a pattern which ends in a slash matches what is in a folder, and not the folder itself.
class IgnorePatterns {
 public:
  explicit IgnorePatterns(std::string_view text);
  // The path is relative to the folder of the file.
  bool ignores(std::string_view path) const;

 private:
  struct Pattern {
    bool negated = false;
    std::vector<std::string> steps;
  };
  std::vector<Pattern> patterns_;
};

}  // namespace rayferry::cli
