#include "server/gateway/route.h"

#include <fmt/core.h>

#include "adapter/ray/dashboard.h"
#include "base/text.h"
#include "base/url.h"
#include "kube/meta/selector.h"

namespace rayferry::server {

std::string Route::parameter(const std::string& name) const { return split_target("/?" + query).query[name]; }

std::string Route::target() const {
  return fmt::format("{}/namespaces/{}/{}/{}/{}{}{}{}", kLogApi.group_path(), percent_encode(key.ns), plural,
                     percent_encode(key.name), subresource, path, query.empty() ? "" : "?", query);
}

Result<Route> parse_route(std::string_view target) {
  const std::string prefix = kLogApi.group_path() + "/namespaces/";
  const Error unknown{"the paths are " + prefix +
                      "NAMESPACE/PLURAL/NAME/ and then log, exec, proxy/PATH or summary"};
  if (!target.starts_with(prefix)) return unknown;
  const auto [path, query] = cut(target.substr(prefix.size()), "?");
  Route route{.query = std::string(query)};
  std::string_view rest = path;
  for (std::string* step : {&route.key.ns, &route.plural, &route.key.name, &route.subresource}) {
    std::tie(*step, rest) = cut(rest, "/");
    if (!kube::is_object_name(*step)) return unknown;
  }
  if (route.subresource != "proxy") {
    const bool is_known = route.plural == "localqueues"
                              ? route.subresource == "summary"
                              : route.subresource == "log" || route.subresource == "exec";
    if (!rest.empty() || !is_known) return unknown;
    return route;
  }
  route.path = "/" + std::string(rest);
  if (!stays_below_prefix(route.path))
    return Error{in_quotes(route.path) + " is not a path of the dashboard"};
  return route;
}

bool stays_below_prefix(std::string_view path) {
  // An API server drops a single dot, which would change the step that decides the verb.
  const auto is_dots = [](const std::string& step) { return step == "." || step == ".."; };
  return !split_target(path).path.empty() && std::ranges::none_of(split(percent_decode(path), '/'), is_dots);
}

Result<std::string> required_verb(const std::string& method, const Route& route) {
  if (route.subresource != "proxy") {
    if (method != "GET") return Error{"the only method for " + route.subresource + " is GET"};
    // A WebSocket always begins with GET.
    return route.subresource == "exec" ? "create" : "get";
  }
  if (adapter::only_reads(method, route.path)) return "get";
  static const std::map<std::string, std::string> verbs{
      {"GET", "create"}, {"HEAD", "create"}, {"POST", "create"}, {"PUT", "update"}, {"DELETE", "delete"}};
  if (!verbs.contains(method)) return Error{"a dashboard does not take the method " + in_quotes(method)};
  return verbs.at(method);
}

}  // namespace rayferry::server
