#include "testing/memory/catalogue.h"

#include "base/text.h"

namespace rayferry::memory {
namespace {

void add_discovery(Json& list, const ServedResource& served) {
  const kube::Resource& resource = served.resource;
  list.set("kind", "APIResourceList").set("apiVersion", "v1").set("groupVersion", resource.api_version());
  Json entry = Json::object(
      {{"kind", resource.kind},
       {"name", resource.plural},
       {"namespaced", served.namespaced},
       {"singularName", lower(resource.kind)},
       {"verbs", Json::strings({"create", "delete", "get", "list", "patch", "update", "watch"})}});
  list.edit("resources").push(entry);
  if (!served.has_status) return;
  entry.set("name", resource.plural + "/status").set("singularName", "");
  list.edit("resources").push(entry.set("verbs", Json::strings({"get", "patch", "update"})));
}

void add_schema(Json& document, const ServedResource& served) {
  const kube::Resource& resource = served.resource;
  Json schema = served.schema ? served.schema
                              : R"({"type": "object", "x-kubernetes-preserve-unknown-fields": true})"_json;
  const Json type =
      Json::object({{"group", resource.group}, {"kind", resource.kind}, {"version", resource.version}});
  schema.set("x-kubernetes-group-version-kind", Json::array({type}));

  std::vector<std::string> name = split(resource.group, '.');
  std::reverse(name.begin(), name.end());
  name.insert(name.end(), {resource.version, resource.kind});
  document.set("openapi", "3.0.0").set({"components", "schemas", join(name, ".")}, schema);
}

Json group_list(const Cluster& cluster) {
  std::map<std::string, Json> groups;
  for (const auto& [resource, collection] : cluster.collections()) {
    if (resource.group.empty()) continue;
    Json& group = groups[resource.group];
    if (group["versions"].find("version", resource.version)) continue;
    const Json version =
        Json::object({{"groupVersion", resource.api_version()}, {"version", resource.version}});
    group.set("name", resource.group).set("preferredVersion", version).edit("versions").push(version);
  }
  Json list = R"({"kind": "APIGroupList", "apiVersion": "v1", "groups": []})"_json;
  for (const auto& [name, group] : groups) list.edit("groups").push(group);
  return list;
}

}  // namespace

std::map<std::string, std::string> catalogue(const Cluster& cluster) {
  std::map<std::string, Json> lists;
  std::map<std::string, Json> schemas;
  for (const auto& [resource, collection] : cluster.collections()) {
    const std::string path = (resource.group.empty() ? "api/" : "apis/") + resource.api_version();
    add_discovery(lists[path], collection.served);
    add_schema(schemas[path], collection.served);
  }
  std::map<std::string, std::string> documents = {
      {"/version", R"({"major":"1","minor":"34","gitVersion":"v1.34.0+memory"})"},
      {"/api", R"({"kind":"APIVersions","versions":["v1"]})"},
      {"/apis", group_list(cluster).dump()}};
  Json index;
  for (const auto& [path, list] : lists) {
    documents["/" + path] = list.dump();
    const std::string& text = documents["/openapi/v3/" + path] = schemas[path].dump();
    index.set({"paths", path, "serverRelativeURL"}, "/openapi/v3/" + path + "?hash=" + short_hash(text));
  }
  documents["/openapi/v3"] = index.dump();
  return documents;
}

}  // namespace rayferry::memory
