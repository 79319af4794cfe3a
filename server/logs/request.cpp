#include "server/logs/request.h"

namespace rayferry::server {

void LogRequest::refuse(int code, const std::string& message) const {
  Json status = R"({"apiVersion": "v1", "kind": "Status", "status": "Failure"})"_json;
  status.set("code", code).set("message", message).set({"details", "group"}, kLogApi.group);
  responder->send({code, {{"Content-Type", "application/json"}}, status.dump()});
}

http::Headers log_headers(const std::string& cursor) {
  return {{"Content-Type", "text/plain; charset=utf-8"},
          {"X-Content-Type-Options", "nosniff"},
          {kCursorHeader, cursor}};
}

void LogRequest::refuse_unreachable() const {
  const dispatcher::Cluster& cluster = fleet.worker(worker);
  if (cluster.connecting()) return refuse(kTooEarly, "rayferry is connecting to " + worker);
  const bool is_deleted = cluster.health.reason == dispatcher::Health::kEntryDeleted;
  fail(is_deleted ? "its MultiKueueCluster has gone" : cluster.health.message);
}

void LogRequest::fail(const std::string& error) const {
  refuse(502, fmt::format("cannot read the output of {} on {}: {}", title(), worker, error));
}

}  // namespace rayferry::server
