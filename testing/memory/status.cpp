#include "testing/memory/status.h"

#include <fmt/core.h>

namespace rayferry::memory {
namespace {

std::string qualified(const std::string& name, const std::string& group) {
  return group.empty() ? name : name + "." + group;
}

std::string describe(const kube::Resource& resource, const std::string& name) {
  return fmt::format("{} \"{}\"", qualified(resource.plural, resource.group), name);
}

}  // namespace

kube::Reply failure(int code, std::string_view reason, std::string message, Json details) {
  Json status = Json::object({{"apiVersion", "v1"},
                              {"code", code},
                              {"kind", "Status"},
                              {"message", message},
                              {"metadata", Json::object()},
                              {"status", "Failure"}});
  if (!reason.empty()) status.set("reason", reason);
  if (details) status.set("details", std::move(details));
  return {code, std::move(status), std::move(message)};
}

Json details(const kube::Resource& resource, const std::string& name) {
  Json result = Json::object({{"kind", resource.plural}, {"name", name}});
  if (!resource.group.empty()) result.set("group", resource.group);
  return result;
}

kube::Reply bad_request(std::string message) { return failure(400, "BadRequest", std::move(message)); }

kube::Reply no_route() {
  return failure(404, "NotFound", "the server could not find the requested resource", Json::object());
}

kube::Reply not_found(const kube::Resource& resource, const std::string& name) {
  return failure(404, "NotFound", describe(resource, name) + " not found", details(resource, name));
}

kube::Reply already_exists(const kube::Resource& resource, const std::string& name) {
  return failure(409, "AlreadyExists", describe(resource, name) + " already exists", details(resource, name));
}

kube::Reply conflict(const kube::Resource& resource, const std::string& name, std::string_view why) {
  return failure(409, "Conflict",
                 fmt::format("Operation cannot be fulfilled on {}: {}", describe(resource, name), why),
                 details(resource, name));
}

kube::Reply invalid(const kube::Resource& resource, const std::string& name, std::string_view field,
                    std::string_view why) {
  const Json cause = Json::object({{"field", field}, {"message", why}, {"reason", "FieldValueInvalid"}});
  return failure(
      422, "Invalid",
      fmt::format("{} \"{}\" is invalid: {}: {}", qualified(resource.kind, resource.group), name, field, why),
      details(resource, name).set("kind", resource.kind).set("causes", Json::array({cause})));
}

kube::Reply expired() { return failure(410, "Expired", "too old resource version"); }

std::string watch_event(std::string_view type, std::string_view object_text) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object_text);
}

}  // namespace rayferry::memory
