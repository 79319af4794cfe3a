#include "server/logs/api.h"

#include "base/url.h"
#include "server/logs/front_proxy.h"
#include "server/logs/reading.h"
#include "server/logs/source.h"

namespace rayferry::server {
namespace {

// This lists only subresources, so that "rayjobs" stays unambiguous to kubectl.
http::Response discovery() {
  Json list = Json::object(
      {{"apiVersion", "v1"}, {"kind", "APIResourceList"}, {"groupVersion", kLogApi.api_version()}});
  for (const kube::Resource& kind : adapter::logged_kinds()) {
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
Result<LogRequest> with_query(LogRequest log, const std::vector<std::string>& route,
                              std::map<std::string, std::string> options) {
  const auto kind = std::ranges::find(adapter::logged_kinds(), route[2], &kube::Resource::plural);
  if (kind == adapter::logged_kinds().end()) {
    return Error{"there are logs of rayjobs, rayclusters, rayservices and jobs, but not of " +
                 in_quotes(route[2])};
  }
  const auto tail = parse_integer(options["tailLines"]);
  if (!options["tailLines"].empty() && tail.value_or(-1) < 0) {
    return Error{"tailLines: " + in_quotes(options["tailLines"]) + " is not a number of lines"};
  }
  log.kind = *kind;
  log.key = {percent_decode(route[1]), percent_decode(route[3])};
  log.follow = options["follow"] == "true" || options["follow"] == "1";
  log.tail = tail;
  log.after = options["after"];
  return log;
}

}  // namespace

LogApi::LogApi(const dispatcher::Fleet& fleet)
    : fleet_(fleet),
      front_proxy_(
          *fleet.api(dispatcher::kManagerCluster), kube::kConfigMaps,
          {.selection = {.ns = kFrontProxyConfig.ns, .fields = "metadata.name=" + kFrontProxyConfig.name}}) {}

void LogApi::handle(const http::Request& request, const std::shared_ptr<http::Responder>& responder) const {
  const LogRequest log{fleet_, responder};
  const auto [path, options] = split_target(request.target);
  if (request.method != "GET") return log.refuse(405, "logs can only be read");
  // Discovery holds nothing secret, and the manager deletes no namespace while discovery fails.
  if (path == kLogApi.group_path()) return responder->send(discovery());

  const std::string prefix = kLogApi.group_path() + "/";
  const auto route = split(path.starts_with(prefix) ? path.substr(prefix.size()) : "", '/');
  if (route.size() != 5 || route[0] != "namespaces" || route[4] != "log") {
    return log.refuse(404, "logs are at " + prefix + "namespaces/NAMESPACE/PLURAL/NAME/log");
  }
  if (!front_proxy_.synced()) {
    const kube::Reply* why = front_proxy_.failure();
    return log.refuse(503, fmt::format("rayferry has not read the ConfigMap {}{}", kFrontProxyConfig.str(),
                                       why != nullptr ? ": " + why->error : " yet"));
  }
  const Json user = proxied_user(front_proxy_.get(kFrontProxyConfig), *responder, request.headers);
  if (!user) return log.refuse(401, "logs are served only through the manager's API server");
  const auto query = with_query(log, route, options);
  if (!query) return log.refuse(400, query.error());
  read_log(*query, user);
}

}  // namespace rayferry::server
