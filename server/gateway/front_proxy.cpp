#include "server/gateway/front_proxy.h"

#include "base/url.h"

namespace rayferry::server {

Json proxied_user(const Json& config_map, const http::Responder& peer, const http::Headers& headers) {
  const Json& data = config_map["data"];
  const auto setting = [&](const std::string& name) {
    const auto list = Json::parse(data["requestheader-" + name].str());
    return list ? list->items() : std::vector<Json>();
  };

  const std::string& ca_bundle = data["requestheader-client-ca-file"].str();
  const std::string caller = ca_bundle.empty() ? "" : peer.verified_peer(ca_bundle);
  const std::string& names = data["requestheader-allowed-names"].str();
  const bool any_name = names.empty() || names == "[]" || names == "null";
  if (caller.empty() || (!any_name && std::ranges::count(setting("allowed-names"), Json(caller)) == 0))
    return {};

  Json user;
  for (const auto& [field, key] : {std::pair{"user", "username-headers"}, {"uid", "uid-headers"}}) {
    for (const Json& name : setting(key)) {
      const std::string value = http::header(headers, name.str());
      if (!user[field] && !value.empty()) user.set(field, value);
    }
  }
  if (!user["user"]) return {};
  const std::vector<Json> group_headers = setting("group-headers");
  const std::vector<Json> extra_prefixes = setting("extra-headers-prefix");
  for (const auto& [given, value] : headers) {
    const std::string name = lower(given);
    for (const Json& group : group_headers) {
      if (name == lower(group.str())) user.edit("groups").push(value);
    }
    for (const Json& prefix : extra_prefixes) {
      if (!name.starts_with(lower(prefix.str()))) continue;
      user.edit({"extra", percent_decode(name.substr(prefix.str().size()))}).push(value);
    }
  }
  return user;
}

}  // namespace rayferry::server
