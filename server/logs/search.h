#pragma once

#include "kube/client/api.h"
#include "server/logs/source.h"

namespace rayferry::server {

inline constexpr Duration kWorkerTimeout = 15s;

// A search ends with one call of any of these but `on_text`.
struct SearchCallbacks {
  std::function<void(const Json& pod)> on_pod;          // Its log is the output.
  std::function<void(std::string_view piece)> on_text;  // The output is at a dashboard, and comes in pieces.
  std::function<void()> on_text_end;
  std::function<void(const std::string& why)> on_missing;  // The reason reads on from the job's name.
  std::function<void(const std::string& error)> on_failure;
};

// Looks on the worker for the output of a copy that has started. The callbacks go when the Api does.
Handle search_output(kube::Api& api, const std::string& worker, const Json& copy,
                     const adapter::LogSource& source, SearchCallbacks callbacks);

}  // namespace rayferry::server
