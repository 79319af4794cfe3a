#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rayferry::cli {

// Takes the log out of the JSON in which Ray's dashboard sends all of it, without holding all of it.
// Each call returns the next part of the log, or nothing if the answer is not that of a dashboard.
class DashboardAnswer {
 public:
  std::optional<std::string> feed(std::string_view piece);
  std::optional<std::string> finish() const;

 private:
  std::string pending_;
};

}  // namespace rayferry::cli
