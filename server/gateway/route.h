#pragma once

#include <map>

#include "server/gateway/protocol.h"

// What a request to the gateway asks for, and what permission that takes. There is no I/O here.
namespace rayferry::server {

struct Route {
  std::string plural;
  kube::Key key;
  std::string subresource;  // This is "log", "proxy" or "exec" for a job, and "summary" for a LocalQueue.
  std::string path;  // For a proxy, this is the path at the dashboard. It and the query are still encoded.
  std::string query;

  // The result is empty if the query lacks that parameter.
  std::string parameter(const std::string& name) const;
  std::string target() const;
};
Result<Route> parse_route(std::string_view target);

// True for a well-formed path that cannot lead out of whatever prefix it is put behind.
bool stays_below_prefix(std::string_view path);
// Returns the verb that the manager's RBAC must allow on the route's subresource. Whatever runs code is no
// `get`.
Result<std::string> required_verb(const std::string& method, const Route& route);

}  // namespace rayferry::server
