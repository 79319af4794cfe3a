#pragma once

#include <optional>

#include "adapter/ray/resources.h"
#include "kube/meta/object.h"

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

// True for Ray's three kinds.
bool has_dashboard(const kube::Resource& kind);
// Returns the name of the RayCluster that a job of any kind has for itself at present, if it has one.
std::string own_ray_cluster(const Json& job);
// Returns the label selector for the head pod of that RayCluster.
std::string head_selector(const std::string& ray_cluster);
bool is_head(const Json& pod);
const std::string& head_service(const Json& ray_cluster);
// Returns the path at which an API server relays requests to the dashboard behind that head Service.
std::string dashboard_path(const kube::Key& service);
// True if a request for that path of a dashboard only reads. Some that use GET run a profiler or end an
// actor.
bool only_reads(std::string_view method, std::string_view path);

// True if a job of any Ray kind has options that may make its dashboard demand a token.
bool may_demand_token(const Json& job);
// Returns the name of the Secret with the token that a RayCluster's dashboard demands, if it demands one.
std::string token_secret(const Json& ray_cluster);
// Returns the HTTP header that presents the token in that Secret, if the Secret holds one.
std::optional<std::pair<std::string, std::string>> token_header(const Json& secret);

}  // namespace rayferry::adapter
