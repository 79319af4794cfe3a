#include "kube/meta/request.h"

#include <algorithm>

namespace rayferry::kube {
namespace {

Request guarded_patch(const Resource& resource, const Json& before, Json patch) {
  patch.set({"metadata", "resourceVersion"}, version(before));
  if (!uid(before).empty()) patch.set({"metadata", "uid"}, uid(before));
  return merge_patch(resource, key(before), std::move(patch));
}

}  // namespace

bool Request::has_parameter(std::string_view name) const {
  return std::ranges::any_of(query, [&](const auto& parameter) { return parameter.first == name; });
}

Request get(const Resource& resource, Key key) { return {.resource = resource, .key = std::move(key)}; }

Request get_selected(const Resource& resource, const Selection& selection) {
  Request request = get(resource, {selection.ns, ""});
  if (!selection.labels.empty()) request.query.emplace_back("labelSelector", selection.labels);
  if (!selection.fields.empty()) request.query.emplace_back("fieldSelector", selection.fields);
  if (selection.metadata_only) {
    request.headers.emplace_back(
        "Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json");
  }
  return request;
}

Request dry_run(Request request) {
  request.query.emplace_back("dryRun", "All");
  return request;
}

Request for_metadata(Request request) {
  request.headers = {
      {"Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"}};
  return request;
}

bool is_list(const Json& body) {
  return body["items"].is_array() || (!body["items"] && body["kind"].str().ends_with("List"));
}

Request get_path(std::string path) { return {.path = std::move(path)}; }

Request create(const Resource& resource, Json object) {
  object.set("apiVersion", resource.api_version()).set("kind", resource.kind);
  return {.verb = Verb::kCreate, .resource = resource, .key = key(object), .body = object};
}

Request apply(const Resource& resource, Json object) {
  Request request = create(resource, std::move(object));
  request.verb = Verb::kApply;
  request.query.emplace_back("force", "true");
  return request;
}

Request merge_patch(const Resource& resource, Key key, Json patch) {
  return {.verb = Verb::kMergePatch, .resource = resource, .key = std::move(key), .body = std::move(patch)};
}

Request update(const Resource& resource, const Json& before, const Json& after) {
  return guarded_patch(resource, before, merge_diff(before, after));
}

Request update_status(const Resource& resource, const Json& before, const Json& after) {
  Request request =
      guarded_patch(resource, before, Json().set("status", merge_diff(before["status"], after["status"])));
  request.subresource = "status";
  return request;
}

Request remove(const Resource& resource, const Json& object) {
  Json options =
      Json::object({{"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"propagationPolicy", "Background"}});
  options.set({"preconditions", "uid"}, uid(object));
  return {.verb = Verb::kDelete, .resource = resource, .key = key(object), .body = std::move(options)};
}

Request remove_if_unchanged(const Resource& resource, const Json& object) {
  Request request = remove(resource, object);
  request.body.set({"preconditions", "resourceVersion"}, version(object));
  return request;
}

bool Reply::absent() const {
  const Json& details = body["details"];
  return code == 404 && !details["name"].str().empty() && details["kind"].str() != kNamespaces.plural;
}

bool Reply::refused() const {
  return code == 400 || code == 403 || code == 404 || code == 405 || code == 413 || code == 415 ||
         code == 422;
}

}  // namespace rayferry::kube
