#pragma once

#include "kube/client/api.h"

// These functions look on a worker for the places that have a job's output. Each ends with one callback.
namespace rayferry::server {

inline constexpr Duration kWorkerTimeout = 15s;

struct PodCallbacks {
  std::function<void(const std::vector<Json>& pods)> on_found;
  std::function<void(const kube::Reply&)> on_failure;
};
// Finds those of the copy's own pods that have the labels.
Handle list_pods(kube::Api& api, const Json& copy, const std::string& labels, PodCallbacks callbacks);

struct Dashboard {
  std::string service;  // This is the head Service. It is empty until the Ray cluster names that.
  http::Headers token;  // It is empty if the dashboard demands none.
};
struct DashboardCallbacks {
  std::function<void(const Dashboard&)> on_found;
  std::function<void(const std::string& why)> on_missing;  // The reason reads on from the job's name.
  std::function<void(const kube::Reply&)> on_failure;
};
Handle find_dashboard(kube::Api& api, const std::string& worker, const kube::Key& ray_cluster,
                      DashboardCallbacks callbacks);

}  // namespace rayferry::server
