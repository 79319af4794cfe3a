#include "e2e/benchmark/memory_cluster.h"

#include "adapter/ray/resources.h"
#include "e2e/benchmark/work.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::benchmark {
namespace {

using adapter::kRayJobs;

Json field_set(const Json& value) {
  Json fields = Json::object();
  for (const auto& [key, member] : value.members()) fields.set("f:" + key, field_set(member));
  for (const Json& item : value.items()) {
    const char* key = item["type"] ? "type" : "name";
    if (item[key]) fields.set("k:" + Json().set(key, item[key]).dump(), field_set(item));
  }
  return fields;
}

// A real server lists every field under its writer, and a client pays for reading that. The list is made
// once for each kind of object and number of conditions, so it has the right size and not the right content.
const Json& managed_fields(const Json& object) {
  static std::map<std::tuple<std::string, bool, std::size_t>, Json> known;
  Json& entries = known[{object["kind"].str(), object["status"].is_object(),
                         object["status"]["conditions"].items().size()}];
  if (entries) return entries;
  for (const char* part : {"metadata", "spec", "status"}) {
    Json entry = R"({"fieldsType": "FieldsV1", "manager": "kueue", "operation": "Update",
                     "time": "2026-01-01T00:00:00Z"})"_json;
    entry.set("apiVersion", object["apiVersion"]);
    entries.push(entry.set("fieldsV1", field_set(Json().set(part, object[part]))));
  }
  return entries;
}

std::optional<kube::Reply> admit(memory::Change& change) {
  if (!change.after) return std::nullopt;
  auto admitted = fakes::admit(change.resource, change.before, change.after);
  if (!admitted) return kube::Reply{403, Json().set("message", admitted.error()), admitted.error()};
  change.after = std::move(*admitted);
  change.after.set({"metadata", "managedFields"}, managed_fields(change.after));
  return std::nullopt;
}

}  // namespace

// Kueue names a Workload KIND-JOB-HASH.
std::string job_name(const Json& object) {
  const std::string& name = kube::name(object);
  if (object["kind"].str() != kueue::kWorkloads.kind) return name;
  const std::size_t start = name.find('-') + 1;
  return name.substr(start, name.rfind('-') - start);
}

MemoryCluster::MemoryCluster(memory::Network& network, memory::ApiServer& server, int slots,
                             std::vector<std::string> checks)
    : server_(server),
      admission_(server.admit(admit)),
      kueue_api_(server.clock(), network.client(server.name())) {
  network.set_faults(server.name(), {.latency = 0s});
  server_.put(kueue::kResourceFlavors, fakes::resource_flavor("default"));
  for (const Json& priority : priority_classes()) server_.put(kWorkloadPriorityClasses, priority);
  server_.put(kueue::kClusterQueues,
              fakes::cluster_queue({.name = kQueue,
                                    .cpu = std::to_string(slots * kCpusPerJob),
                                    .memory = std::to_string(slots * kGibPerJob) + "Gi",
                                    .gpu = std::to_string(slots * kGpusPerJob),
                                    .checks = std::move(checks)}));
  for (const std::string& ns : namespaces()) {
    server_.put(kube::kNamespaces, fakes::object(kube::kNamespaces, {"", ns}));
    server_.put(kueue::kLocalQueues, fakes::local_queue({ns, kQueue}, kQueue));
  }
  kueue_.emplace(kueue_api_, fakes::KueueOptions{.kinds = {kRayJobs}});
}

void MemoryCluster::perform(const kube::Request& request) {
  const kube::Reply reply = server_.perform(request);
  if (!reply.ok()) throw std::runtime_error(server_.name() + ": " + reply.error);
}

void MemoryCluster::submit(const Json& job) { perform(kube::create(kRayJobs, job)); }

void MemoryCluster::remove(const std::string& job) {
  perform(kube::remove(kRayJobs, server_.get(kRayJobs, key_of(job))));
}

void MemoryCluster::change_status(const std::string& job, const std::function<Json(Json)>& change) {
  Json object = server_.get(kRayJobs, key_of(job));
  if (!object) return;
  object.set("status", change(object["status"]));
  perform({kube::Verb::kReplace, kRayJobs, kube::key(object), "status", object});
}

}  // namespace rayferry::benchmark
