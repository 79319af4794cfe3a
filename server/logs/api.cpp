#include "server/logs/api.h"

#include <fmt/core.h>

#include "base/url.h"
#include "server/logs/front_proxy.h"
#include "server/logs/protocol.h"
#include "server/logs/reading.h"
#include "server/logs/source.h"

namespace rayferry::cli {
namespace {

// Only subresources, so that "rayjobs" stays unambiguous to kubectl.
http::Response discovery() {
  Json list = Json::object(
      {{"apiVersion", "v1"}, {"kind", "APIResourceList"}, {"groupVersion", kLogApi.api_version()}});
  for (const kube::Resource& kind : logged_kinds()) {
    list.edit("resources")
        .push(Json::object({{"name", kind.plural + "/log"},
                            {"singularName", ""},
                            {"kind", kind.kind},
                            {"namespaced", true},
                            {"verbs", Json::strings({"get"})}}));
  }
  return {200, {{"Content-Type", "application/json"}}, list.dump()};
}

// `route` is what follows the group and version.
Result<LogQuery> parse_query(const std::vector<std::string>& route,
                             std::map<std::string, std::string> options) {
  const auto kind = std::ranges::find(logged_kinds(), route[2], &kube::Resource::plural);
  if (kind == logged_kinds().end()) {
    return Error{"there are logs of rayjobs, rayclusters, rayservices and jobs, but not of " +
                 in_quotes(route[2])};
  }
  const auto tail = parse_integer(options["tailLines"]);
  if (!options["tailLines"].empty() && tail.value_or(-1) < 0) {
    return Error{"tailLines: " + in_quotes(options["tailLines"]) + " is not a number of lines"};
  }
  return LogQuery{.kind = *kind,
                  .key = {percent_decode(route[1]), percent_decode(route[3])},
                  .follow = options["follow"] == "true" || options["follow"] == "1",
                  .tail = tail,
                  .after = options["after"]};
}

}  // namespace

LogApi::LogApi(const dispatcher::Fleet& fleet)
    : fleet_(fleet),
      front_proxy_(
          *fleet.api(""), kube::kConfigMaps,
          {.selection = {.ns = kFrontProxyConfig.ns, .fields = "metadata.name=" + kFrontProxyConfig.name}}) {}

void LogApi::handle(const http::Request& request, const std::shared_ptr<http::Responder>& responder) const {
  const auto refuse = [&](int code, const std::string& message) { responder->send(failure(code, message)); };
  const auto [path, options] = split_target(request.target);
  if (request.method != "GET") return refuse(405, "logs can only be read");
  // It holds nothing secret, and the manager deletes no namespace while it fails.
  if (path == kLogApi.group_path()) return responder->send(discovery());

  const std::string prefix = kLogApi.group_path() + "/";
  const auto route = split(path.starts_with(prefix) ? path.substr(prefix.size()) : "", '/');
  if (route.size() != 5 || route[0] != "namespaces" || route[4] != "log") {
    return refuse(404, "logs are at " + prefix + "namespaces/NAMESPACE/PLURAL/NAME/log");
  }
  if (!front_proxy_.synced()) {
    const kube::Reply* why = front_proxy_.failure();
    return refuse(503, fmt::format("rayferry has not read the ConfigMap {}{}", kFrontProxyConfig.str(),
                                   why != nullptr ? ": " + why->error : " yet"));
  }
  const Json user = proxied_user(front_proxy_.get(kFrontProxyConfig), *responder, request.headers);
  if (!user) return refuse(401, "logs are served only through the manager's API server");
  const auto query = parse_query(route, options);
  if (!query) return refuse(400, query.error());
  read_log(fleet_, user, *query, responder);
}

}  // namespace rayferry::cli
