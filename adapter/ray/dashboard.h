#pragma once

#include <optional>
#include "base/json.h"

namespace rayferry::adapter {

// Takes the log out of the JSON in which Ray's dashboard sends all of it, without holding all of it.
// Each call returns the next part of the log, or an error if the answer is not that of a dashboard.
class DashboardAnswer {
 public:
  Result<std::string> feed(std::string_view piece);
  Result<std::string> finish() const;

 private:
  std::string pending_;
};

// True if a job of any Ray kind has options that may make its dashboard demand a token.
bool may_demand_token(const Json& job);
// Returns the name of the Secret with the token that a RayCluster's dashboard demands, if it demands one.
std::string token_secret(const Json& ray_cluster);
// Returns the HTTP header that presents the token in that Secret, if the Secret holds one.
std::optional<std::pair<std::string, std::string>> token_header(const Json& secret);

}  // namespace rayferry::adapter
