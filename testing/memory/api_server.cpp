#include "testing/memory/api_server.h"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "base/url.h"
#include "testing/memory/catalogue.h"
#include "testing/memory/status.h"

namespace rayferry::memory {
namespace {

using kube::Verb;

constexpr std::size_t kMaxBodyBytes = 3 << 20;
constexpr std::size_t kMaxSnapshots = 32;
constexpr Duration kDefaultWatchTimeout = 30min;

struct Route {
  std::string api_version;
  std::string plural;
  kube::Key key;
  std::string subresource;
};

// A path is /api/VERSION or /apis/GROUP/VERSION, followed by [/namespaces/NS]/PLURAL[/NAME[/SUBRESOURCE]].
std::optional<Route> parse_route(std::string_view path) {
  std::vector<std::string> parts = split(path, '/');
  if (parts.size() < 3 || (parts[0] != "api" && parts[0] != "apis")) return std::nullopt;
  std::size_t used = 1;
  const auto next = [&] { return used < parts.size() ? percent_decode(parts[used++]) : std::string(); };
  Route route{.api_version = next()};
  if (parts[0] == "apis") route.api_version += "/" + next();
  if (parts.size() > used + 2 && parts[used] == "namespaces" && parts[used + 2] != "status") {
    ++used;
    route.key.ns = next();
  }
  route.plural = next();
  route.key.name = next();
  route.subresource = next();
  if (route.plural.empty() || used < parts.size()) return std::nullopt;
  return route;
}

std::optional<Verb> parse_verb(const http::Request& request) {
  if (request.method == "GET") return Verb::kGet;
  if (request.method == "POST") return Verb::kCreate;
  if (request.method == "PUT") return Verb::kReplace;
  if (request.method == "DELETE") return Verb::kDelete;
  if (request.method != "PATCH") return std::nullopt;
  const std::string type = http::header(request.headers, "Content-Type");
  if (type.starts_with("application/merge-patch+json")) return Verb::kMergePatch;
  if (type.starts_with("application/json-patch+json")) return Verb::kJsonPatch;
  if (type.starts_with("application/apply-patch+yaml")) return Verb::kApply;
  return std::nullopt;
}

// Returns 0 if the text is not a number.
std::uint64_t number(std::string_view text) {
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

http::Response json_response(int code, std::string body) {
  return {code, {{"Content-Type", "application/json"}}, std::move(body)};
}

std::string list_text(const ServedResource& served, const Json& metadata,
                      std::span<const RevisionPtr> items) {
  std::string text = fmt::format(R"({{"apiVersion":"{}","kind":"{}List","metadata":{},"items":[)",
                                 served.resource.api_version(), served.resource.kind, metadata.dump());
  for (const RevisionPtr& item : items) {
    if (text.back() != '[') text += ',';
    if (served.custom) {
      text += item->text();
    } else {
      text += Json(item->object()).erase("apiVersion").erase("kind").dump();
    }
  }
  return text += "]}";
}

}  // namespace

http::Response to_response(const kube::Reply& reply) { return json_response(reply.code, reply.body.dump()); }

struct ApiServer::Call {
  const http::Request& request;
  const Route& route;
  Collection& collection;
  const std::map<std::string, std::string>& query;

  std::string parameter(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? std::string() : found->second;
  }
  bool flag(const std::string& name) const { return parameter(name) == "true" || parameter(name) == "1"; }
};

void ApiServer::handle(const http::Request& request, std::shared_ptr<http::Responder> responder,
                       const std::string& writer) {
  const Target target = split_target(request.target);
  const std::optional<Route> route = parse_route(target.path);
  if (!route) return responder->send(describe(target.path));
  Collection* found = collection(route->api_version, route->plural);
  if (found == nullptr) return responder->send(to_response(no_route()));

  const Call call{request, *route, *found, target.query};
  if (request.method != "GET" || !route->key.name.empty()) {
    return responder->send(access_object(call, writer.empty() ? call.parameter("fieldManager") : writer));
  }
  if (!found->served.namespaced && !route->key.ns.empty()) return responder->send(to_response(no_route()));
  Result<Filter> filter =
      Filter::parse(route->key.ns, call.parameter("labelSelector"), call.parameter("fieldSelector"));
  if (!filter) return responder->send(to_response(bad_request(filter.error())));
  if (call.flag("watch")) return watch(call, std::move(*filter), std::move(responder));
  responder->send(read_list(call, *filter));
}

void ApiServer::get_in_ahead_of(const http::Request& request) {
  const std::optional<Route> route = parse_route(split_target(request.target).path);
  const Collection* found = route ? collection(route->api_version, route->plural) : nullptr;
  if (found != nullptr) touch(found->served.resource, route->key, "rival");
}

http::Response ApiServer::describe(const std::string& path) {
  if (path == "/healthz" || path == "/livez" || path == "/readyz") return {.status = 200, .body = "ok"};
  if (std::exchange(catalogue_version_, layout_version()) != layout_version()) catalogue_ = catalogue(*this);
  const auto found = catalogue_.find(path);
  return found == catalogue_.end() ? to_response(no_route()) : json_response(200, found->second);
}

http::Response ApiServer::access_object(const Call& call, const std::string& writer) {
  const std::optional<Verb> verb = parse_verb(call.request);
  if (!verb && call.request.method == "PATCH") {
    return to_response(failure(415, "UnsupportedMediaType", "the patch is in an unknown format"));
  }
  if (!verb || (verb == Verb::kCreate) != call.route.key.name.empty()) {
    return to_response(failure(405, "MethodNotAllowed", "the server does not allow this method here"));
  }
  if (call.request.body.size() > kMaxBodyBytes) {
    return to_response(failure(413, "RequestEntityTooLarge", fmt::format("limit is {}", kMaxBodyBytes)));
  }
  if (verb == Verb::kApply && call.parameter("fieldManager").empty()) {
    return to_response(failure(422, "Invalid", "fieldManager is required for apply patch"));
  }
  const Result<Json> body = call.request.body.empty() ? Json() : Json::parse(call.request.body);
  if (!body) return to_response(bad_request(body.error()));

  const kube::Reply reply = perform({*verb,
                                     call.collection.served.resource,
                                     call.route.key,
                                     call.route.subresource,
                                     *body,
                                     {call.query.begin(), call.query.end()}},
                                    writer);
  const auto stored = call.collection.objects.find(kube::key(reply.body));
  const bool is_stored = stored != call.collection.objects.end() && stored->second->object() == reply.body;
  return is_stored ? json_response(reply.code, stored->second->text()) : to_response(reply);
}

// A continue token is "SNAPSHOT-OFFSET".
http::Response ApiServer::read_list(const Call& call, const Filter& filter) {
  const std::string token = call.parameter("continue");
  const std::uint64_t id = token.empty() ? ++snapshots_taken_ : number(token);
  if (token.empty()) {
    if (snapshots_.size() == kMaxSnapshots) snapshots_.erase(snapshots_.begin());
    Snapshot& snapshot = snapshots_[id] = {.version = version()};
    for (const auto& [key, revision] : call.collection.objects) {
      if (filter.matches(revision)) snapshot.items.push_back(revision);
    }
  }
  const auto found = snapshots_.find(id);
  if (found == snapshots_.end())
    return to_response(id == 0 ? bad_request("invalid continue token") : expired());

  const Snapshot& snapshot = found->second;
  const std::size_t offset = std::min(number(token.substr(token.find('-') + 1)), snapshot.items.size());
  std::span<const RevisionPtr> page = std::span(snapshot.items).subspan(offset);
  Json metadata = Json::object({{"resourceVersion", std::to_string(snapshot.version)}});
  if (const std::uint64_t limit = number(call.parameter("limit")); limit != 0 && limit < page.size()) {
    page = page.first(limit);
    metadata.set("continue", fmt::format("{}-{}", id, offset + limit));
  }
  http::Response response = json_response(200, list_text(call.collection.served, metadata, page));
  // A real server has no array in an empty list of metadata.
  if (page.empty() &&
      http::header(call.request.headers, "Accept").find("as=PartialObject") != std::string::npos) {
    response.body =
        Json::object({{"kind", "PartialObjectMetadataList"}, {"metadata", metadata}, {"items", nullptr}})
            .dump();
  }
  if (!metadata["continue"]) snapshots_.erase(found);
  return response;
}

void ApiServer::watch(const Call& call, Filter filter, std::shared_ptr<http::Responder> responder) {
  const std::chrono::seconds timeout(
      std::min<std::uint64_t>(number(call.parameter("timeoutSeconds")), 86'400));
  WatchOptions options{.filter = std::move(filter),
                       .from = number(call.parameter("resourceVersion")),
                       .timeout = timeout == 0s ? kDefaultWatchTimeout : timeout,
                       .bookmarks = call.flag("allowWatchBookmarks")};
  const auto place = watches_.emplace(watches_.end());
  *place = std::make_unique<Watch>(*this, call.collection, std::move(options), std::move(responder),
                                   [this, place] { watches_.erase(place); });
}

}  // namespace rayferry::memory
