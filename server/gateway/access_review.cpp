#include "server/gateway/access_review.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rayferry::server {

http::Response refusal(int code, const std::string& message, const std::string& reason) {
  Json status = R"({"apiVersion": "v1", "kind": "Status", "status": "Failure"})"_json;
  status.set("code", code).set("message", message).set({"details", "group"}, kLogApi.group);
  if (!reason.empty()) status.set("reason", reason);
  return {code, {{"Content-Type", "application/json"}}, status.dump()};
}

kube::Request review_access(Json user, const std::string& verb, const Route& route) {
  user.set("resourceAttributes", Json::object({{"verb", verb},
                                               {"group", kLogApi.group},
                                               {"version", kLogApi.version},
                                               {"resource", route.plural},
                                               {"subresource", route.subresource},
                                               {"namespace", route.key.ns},
                                               {"name", route.key.name}}));
  return kube::create(kube::kAccessReviews, Json().set("spec", user));
}

std::optional<http::Response> denial(const kube::Reply& reply) {
  if (!reply.ok()) return refusal(503, "rayferry cannot check your permission: " + reply.error);
  if (reply.body["status"]["allowed"].boolean()) return std::nullopt;
  const Json& asked = reply.body["spec"]["resourceAttributes"];
  return refusal(403, fmt::format("user {} cannot {} {}/{} in {} in the namespace {}",
                                  in_quotes(reply.body["spec"]["user"].str()), asked["verb"].str(),
                                  asked["resource"].str(), asked["subresource"].str(), kLogApi.group,
                                  in_quotes(asked["namespace"].str())));
}

}  // namespace rayferry::server
