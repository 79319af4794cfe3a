#include "kube/client/wire.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/url.h"

namespace rayferry::kube {
namespace {

constexpr std::size_t kMaxMessageBytes = 2048;
constexpr std::size_t kMaxQuoteBytes = 200;

struct Form {
  const char* method;
  const char* content_type;
};

Form form(Verb verb) {
  if (verb == Verb::kCreate) return {"POST", "application/json"};
  if (verb == Verb::kReplace) return {"PUT", "application/json"};
  if (verb == Verb::kMergePatch) return {"PATCH", "application/merge-patch+json"};
  if (verb == Verb::kJsonPatch) return {"PATCH", "application/json-patch+json"};
  if (verb == Verb::kApply) return {"PATCH", "application/apply-patch+yaml"};
  if (verb == Verb::kDelete) return {"DELETE", "application/json"};
  return {"GET", ""};
}

std::string quote(std::string_view text) { return printable(shorten(trim(text), kMaxQuoteBytes)); }

std::vector<std::string> segments(const Request& request) {
  if (!request.path.empty()) return split(request.path, '/');
  const Resource& resource = request.resource;
  std::vector<std::string> path;
  path.reserve(8);
  path.emplace_back(resource.group.empty() ? "api" : "apis");
  if (!resource.group.empty()) path.push_back(resource.group);
  path.push_back(resource.version);
  if (!request.key.ns.empty()) path.insert(path.end(), {"namespaces", request.key.ns});
  path.push_back(resource.plural);
  // Any other request needs a name, because a delete without one would empty the collection.
  const bool collection =
      request.verb == Verb::kCreate || (request.verb == Verb::kGet && request.key.name.empty());
  if (!collection || !request.subresource.empty()) path.push_back(request.key.name);
  if (!request.subresource.empty()) path.push_back(request.subresource);
  return path;
}

bool is_safe(std::string_view segment) {
  return !segment.empty() && segment != "." && segment != ".." &&
         segment.find_first_of("/%") == std::string_view::npos;
}

}  // namespace

Result<http::Request> to_http(const Request& request, std::string_view field_manager) {
  const auto [method, content_type] = form(request.verb);
  http::Request out{.method = method, .headers = request.headers, .timeout = request.timeout};
  for (const std::string& segment : segments(request)) {
    if (!is_safe(segment)) return Error{fmt::format("\"{}\" is not a valid name", quote(segment))};
    out.target.append("/").append(percent_encode(segment));
  }
  if (out.target.empty()) out.target.push_back('/');

  char separator = '?';
  const auto add_query = [&](std::string_view name, std::string_view value) {
    out.target +=
        fmt::format("{}{}={}", std::exchange(separator, '&'), percent_encode(name), percent_encode(value));
  };
  for (const auto& [name, value] : request.query) add_query(name, value);
  const bool writes_fields = request.verb != Verb::kGet && request.verb != Verb::kDelete;
  if (writes_fields && !request.has_parameter("fieldManager")) add_query("fieldManager", field_manager);

  if (http::header(out.headers, "Accept").empty())
    out.headers.emplace_back("Accept", "application/json, */*");
  if (request.verb != Verb::kGet && request.body) {
    out.headers.emplace_back("Content-Type", content_type);
    out.body = request.body.dump();
  }
  return out;
}

Reply to_reply(const Request& request, http::Response response, JsonParseOptions parse_options) {
  if (response.status == 0)
    return {.error = response.error.empty() ? "the server did not answer" : printable(response.error)};
  Reply reply{.code = response.status};
  if (reply.ok() && request.unparsed) return {.code = reply.code, .body = std::move(response.body)};
  auto parsed = Json::parse(response.body, parse_options);
  if (parsed && parsed->is_object()) reply.body = std::move(*parsed);

  if (reply.ok()) {
    if (reply.body) return reply;
    if (!request.path.empty() || request.subresource == "log")
      return {.code = reply.code, .body = response.body};
    // The body is not quoted, because it may be a damaged Secret.
    return {.error = fmt::format("the server's answer (HTTP {}) is not a JSON object", reply.code)};
  }
  if (!reply.body) {
    const std::string page = quote(response.body);
    reply.error = fmt::format("HTTP {}{}{}", reply.code, page.empty() ? "" : ": ", page);
    return reply;
  }
  // Here the missing namespace is the requested object itself, which Reply::absent could not tell.
  if (request.resource == kNamespaces) reply.body.erase({"details", "kind"});
  return failure_reply(reply.code, std::move(reply.body));
}

Reply failure_reply(int code, Json status) {
  std::string message = printable(shorten(status["message"].str(), kMaxMessageBytes));
  if (message.empty()) message = fmt::format("HTTP {}", code);
  return {.code = code, .body = std::move(status), .error = std::move(message)};
}

void fill_type(Json& object, const Resource& resource) {
  if (object["kind"].str() == resource.kind && object["apiVersion"]) return;
  object.set("kind", resource.kind).set("apiVersion", resource.api_version());
}

}  // namespace rayferry::kube
