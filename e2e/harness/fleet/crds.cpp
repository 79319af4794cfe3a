#include "e2e/harness/fleet/crds.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "adapter/ray/resources.h"
#include "base/file.h"
#include "base/yaml.h"
#include "e2e/fakes/objects.h"
#include "kube/meta/schema.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::fleet {
namespace {

// The schemas say only what defaults, merges or refusals depend on. Every other field is kept as it comes.
constexpr const char* kConditions = R"(
status:
  properties:
    conditions:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [type]
      items:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        required: [type, status, reason, message, lastTransitionTime]
        properties:
          type: {type: string}
          status: {type: string, enum: ["True", "False", Unknown]}
          reason: {type: string, minLength: 1}
          message: {type: string, maxLength: 32768}
          lastTransitionTime: {type: string, format: date-time}
)";

constexpr const char* kWorkload = R"(
spec:
  properties:
    active: {type: boolean, default: true}
status:
  x-kubernetes-validations:
  - message: clusterName is immutable once set
    rule: "!has(oldSelf.clusterName) || !has(self.clusterName) || oldSelf.clusterName == self.clusterName"
  - message: clusterName and nominatedClusterNames are mutually exclusive
    rule: "!has(self.clusterName) || !has(self.nominatedClusterNames) || size(self.nominatedClusterNames) == 0"
  properties:
    clusterName: {type: string, maxLength: 256}
    nominatedClusterNames: {type: array, maxItems: 20, items: {type: string, maxLength: 256}}
    admissionChecks:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        required: [name, state, message, lastTransitionTime]
        properties:
          name: {type: string}
          state: {type: string, enum: [Pending, Ready, Retry, Rejected]}
          message: {type: string, maxLength: 32768}
          lastTransitionTime: {type: string, format: date-time}
)";

constexpr const char* kConfig = R"(
spec:
  properties:
    clusters: {type: array, minItems: 1, maxItems: 20, items: {type: string}}
)";

constexpr const char* kJob = R"(
spec:
  properties:
    managedBy:
      type: string
      maxLength: 63
      x-kubernetes-validations: [{message: managedBy is immutable, rule: self == oldSelf}]
)";

struct Row {
  kube::Resource resource;
  const char* scope;
  std::vector<const char*> schemas;
  std::vector<std::pair<const char*, const char*>> columns;
};

std::vector<Row> table() {
  const std::pair active{"active", R"(.status.conditions[?(@.type=="Active")].status)"};
  return {
      {kueue::kWorkloads,
       "Namespaced",
       {kConditions, kWorkload},
       {{"queue", ".spec.queueName"}, {"admitted", R"(.status.conditions[?(@.type=="Admitted")].status)"}}},
      {kueue::kLocalQueues, "Namespaced", {kConditions}, {{"clusterqueue", ".spec.clusterQueue"}}},
      {kueue::kClusterQueues, "Cluster", {kConditions}, {active}},
      {kueue::kAdmissionChecks, "Cluster", {kConditions}, {active}},
      {kueue::kMultiKueueClusters, "Cluster", {kConditions}, {active}},
      {kueue::kMultiKueueConfigs, "Cluster", {kConfig}},
      {kueue::kCohorts, "Cluster"},
      {kueue::kResourceFlavors, "Cluster"},
      {kWorkloadPriorityClasses, "Cluster"},
      {adapter::kRayJobs,
       "Namespaced",
       {kJob},
       {{"job status", ".status.jobStatus"}, {"deployment status", ".status.jobDeploymentStatus"}}},
      {adapter::kRayClusters, "Namespaced", {kJob}, {{"status", ".status.state"}}},
      {adapter::kRayServices, "Namespaced", {kJob}},
      {fakes::kJobSets, "Namespaced", {kJob}},
      {kWidgets, "Namespaced", {kJob}},
  };
}

Json open_schema() { return R"({"type": "object", "x-kubernetes-preserve-unknown-fields": true})"_json; }

Json small_crd(const Row& row) {
  const Json open = open_schema();
  Json properties = Json::object({{"spec", open}, {"status", open}});
  for (const char* schema : row.schemas) properties = merge_patched(properties, must(parse_yaml(schema)));

  const kube::Resource& resource = row.resource;
  Json version = R"({"served": true, "storage": true, "subresources": {"status": {}}})"_json;
  version.set("name", resource.version);
  version.set({"schema", "openAPIV3Schema"}, Json(open).set("properties", properties));
  for (const auto& [name, path] : row.columns) {
    version.edit("additionalPrinterColumns")
        .push(Json::object({{"name", name}, {"type", "string"}, {"jsonPath", path}}));
  }
  return fakes::object(kCrds, {"", resource.plural + "." + resource.group})
      .set("spec",
           Json::object({{"group", resource.group},
                         {"scope", row.scope},
                         {"names", Json::object({{"kind", resource.kind}, {"plural", resource.plural}})},
                         {"versions", Json::array({version})}}));
}

// This drops only texts, because a field that is named "description" has its schema under that key.
void drop_descriptions(Json& schema) {
  if (schema["description"].is_string()) schema.erase("description");
  for (const Json before = schema; const auto& [key, value] : before.members()) {
    if (value.is_object()) drop_descriptions(schema.edit(key));
  }
}

// An API server takes seconds of CPU for each megabyte of schema, so only that of the stored version stays.
Json lightened(Json crd) {
  for (Json& version : crd.edit({"spec", "versions"}).edit_items()) {
    if (!version["storage"].boolean()) version.set({"schema", "openAPIV3Schema"}, open_schema());
    drop_descriptions(version.edit("schema"));
  }
  return crd;
}

// The result is cached, because the upstream files are megabytes long and every cluster needs them.
const std::vector<Json>& crds_in(const std::string& folder) {
  static std::map<std::string, std::vector<Json>> read;
  auto& crds = read[folder];
  if (!crds.empty()) return crds;
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::path(env("CRD_DIR")) / folder)) {
    if (file.path().extension() != ".yaml") continue;
    for (const Json& crd : must(parse_yaml_documents(must(read_file(file.path()))))) {
      crds.push_back(lightened(crd));
    }
  }
  if (crds.empty()) throw std::runtime_error("there is no .yaml file in the CRD folder " + folder);
  return crds;
}

std::vector<Json> all_crds(const std::vector<std::string>& folders) {
  std::vector<Json> crds;
  std::set<std::string> covered;
  for (const auto& folder : folders) {
    for (const Json& crd : crds_in(folder)) {
      crds.push_back(crd);
      covered.insert(crd["spec"]["group"].str());
    }
  }
  for (const Row& row : table()) {
    if (!covered.contains(row.resource.group)) crds.push_back(small_crd(row));
  }
  return crds;
}

kube::Resource stored_resource(const Json& crd) {
  const Json& spec = crd["spec"];
  const auto& versions = spec["versions"].items();
  const auto stored = std::ranges::find_if(versions, [](const Json& v) { return v["storage"].boolean(); });
  return {spec["group"].str(), stored == versions.end() ? "" : (*stored)["name"].str(),
          spec["names"]["kind"].str(), spec["names"]["plural"].str()};
}

}  // namespace

std::vector<std::string> kueue_crd_folders() {
  if (env("CRD_DIR").empty()) return {};
  return {"kueue-v0.19.2"};
}

std::vector<std::string> default_crd_folders() {
  auto folders = kueue_crd_folders();
  if (!folders.empty()) folders.emplace_back(kKubeRayCrds);
  return folders;
}

std::vector<kube::Resource> install_crds(const Cluster& cluster, const std::vector<std::string>& folders,
                                         const std::vector<kube::Resource>& without) {
  std::vector<kube::Resource> installed;
  for (const Json& crd : all_crds(folders)) {
    const kube::Resource resource = stored_resource(crd);
    if (std::ranges::count(without, resource.kind, &kube::Resource::kind) > 0) continue;
    cluster.call(kube::create(kCrds, crd));
    installed.push_back(resource);
  }
  for (const auto& resource : installed) {
    await(cluster.name() + " to serve " + resource.plural,
          [&] { return cluster.serves(resource) && cluster.send(kube::get(resource, {})).ok(); });
  }
  return installed;
}

void await_schemas(const Cluster& cluster, const std::vector<kube::Resource>& resources) {
  Json document;  // One document holds all the kinds of a group, and may be megabytes long.
  for (const auto& resource : resources) {
    await(cluster.name() + " to publish the schema of " + resource.plural, [&] {
      if (kube::Schema::from_openapi(document, resource)) return true;
      document = cluster.send(kube::get_path("/openapi/v3" + resource.group_path())).body;
      return kube::Schema::from_openapi(document, resource) != nullptr;
    });
  }
}

}  // namespace rayferry::fleet
