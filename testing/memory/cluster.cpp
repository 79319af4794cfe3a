#include "testing/memory/cluster.h"

#include <fmt/core.h>

#include <stdexcept>

#include "base/text.h"
#include "testing/memory/garbage_collector.h"
#include "testing/memory/patch.h"
#include "testing/memory/rules.h"
#include "testing/memory/status.h"
#include "testing/resources.h"

namespace rayferry::memory {
namespace {

using kube::Reply;
using kube::Verb;

std::string parameter(const kube::Request& request, std::string_view name) {
  for (const auto& [key, value] : request.query) {
    if (key == name) return value;
  }
  return {};
}

}  // namespace

std::vector<ServedResource> standard_resources() {
  using namespace adapter;
  using namespace kube;
  using namespace kueue;
  std::vector<ServedResource> all;
  for (const Resource& resource : {kNamespaces, kCrds}) {
    all.push_back({.resource = resource, .namespaced = false, .custom = false});
  }
  for (const Resource& resource : {kSecrets, kConfigMaps, kServiceAccounts, kEvents, kLeases}) {
    all.push_back({.resource = resource, .has_status = false, .custom = false});
  }
  for (const Resource& resource : {kPods, kBatchJobs}) all.push_back({.resource = resource, .custom = false});
  for (const Resource& resource : {kRayJobs, kRayClusters, kRayServices, kWorkloads, kLocalQueues}) {
    all.push_back({.resource = resource});
  }
  for (const Resource& resource : {kAdmissionChecks, kMultiKueueClusters, kClusterQueues, kCohorts}) {
    all.push_back({.resource = resource, .namespaced = false});
  }
  for (const Resource& resource : {kMultiKueueConfigs, kResourceFlavors, kWorkloadPriorityClasses}) {
    all.push_back({.resource = resource, .namespaced = false, .has_status = false});
  }
  return all;
}

struct Cluster::Write {
  const kube::Request& request;
  Collection& collection;
  Change change;

  bool dry_run() const { return !parameter(request, "dryRun").empty() || request.body["dryRun"].is_array(); }
};

Cluster::Cluster(Clock& clock, ClusterOptions options) : clock_(clock), options_(std::move(options)) {
  serve({.resource = kube::kNamespaces, .namespaced = false, .custom = false});
  for (const ServedResource& served : options_.resources) serve(served);
  garbage_collector_ = std::make_unique<GarbageCollector>(*this, options_.garbage_collection_delay);
  for (const std::string& name : options_.namespaces) {
    put(kube::kNamespaces, Json().set({"metadata", "name"}, name));
  }
}

Cluster::~Cluster() = default;

Reply Cluster::perform(const kube::Request& request, const std::string& writer) {
  const auto found = collections_.find(request.resource);
  if (found == collections_.end()) return no_route();
  Collection& collection = found->second;
  if (collection.served.namespaced == request.key.ns.empty()) return no_route();
  if (!request.subresource.empty() && !(request.subresource == "status" && collection.served.has_status)) {
    return collection.served.custom ? not_found(request.resource, request.key.name) : no_route();
  }
  Write write{request, collection, {request.resource, {}, {}, writer, request.subresource}};
  if (request.verb == Verb::kCreate) return create(write, request.body);

  const Json& before = write.change.before = get(request.resource, request.key);
  if (request.verb == Verb::kApply) return apply(write);
  if (!before && request.verb == Verb::kReplace && request.resource == kube::kLeases) {
    // Replacing a Lease creates it, unless a UID asks for the one that has gone.
    if (!kube::uid(request.body).empty())
      return conflict(request.resource, request.key.name, "the UID differs");
    return create(write, Json(request.body).erase({"metadata", "resourceVersion"}));
  }
  if (!before) return not_found(request.resource, request.key.name);
  switch (request.verb) {
    case Verb::kReplace:
      return update(write, request.body);
    case Verb::kMergePatch:
      return update(write, merge_patched(before, request.body));
    case Verb::kJsonPatch: {
      if (!request.body.is_array()) return bad_request("a JSON patch must be an array");
      const Result<Json> patched = json_patched(before, request.body);
      return patched ? update(write, *patched) : failure(422, "Invalid", patched.error(), Json::object());
    }
    case Verb::kDelete:
      return remove(write);
    default:
      return {200, before};
  }
}

Reply Cluster::create(Write& write, Json object) {
  const kube::Request& request = write.request;
  if (auto refusal = check_identity(request, object)) return *refusal;
  if (request.key.ns.empty()) {
    object.erase({"metadata", "namespace"});
  } else if (get(kube::kNamespaces, {"", request.key.ns})) {
    object.set({"metadata", "namespace"}, request.key.ns);
  } else {
    return not_found(kube::kNamespaces, request.key.ns);
  }
  ++objects_created_;
  if (const Json prefix = object["metadata"]["generateName"]; prefix && kube::name(object).empty()) {
    object.set({"metadata", "name"}, fmt::format("{}{:05x}", prefix.str(), objects_created_));
  }
  const std::string uid = fmt::format("{}-0000-4000-8000-{:012x}", short_hash(name()), objects_created_);
  write.change.after = as_created(write.collection.served, object, uid, clock_.wall());
  if (auto refusal = vet(write)) return *refusal;
  if (!kube::version(object).empty()) {
    return failure(500, "", "resourceVersion should not be set on objects to be created");
  }
  if (write.collection.objects.contains(kube::key(object))) {
    return already_exists(request.resource, kube::name(object));
  }
  return {201, commit(write)};
}

Reply Cluster::update(Write& write, Json object) {
  const ServedResource& served = write.collection.served;
  Change& change = write.change;
  if (auto refusal = check_identity(write.request, object)) return *refusal;
  if (auto refusal = check_preconditions(served, write.request, change.before, object)) return *refusal;
  change.after = as_updated(served, change.before, std::move(object), change.subresource == "status");
  if (auto refusal = vet(write)) return *refusal;
  if (!kube::deleting(change.after) || !change.after["metadata"]["finalizers"].items().empty()) {
    return {200, commit(write)};
  }
  // The edit that frees an object is answered, but never stored: it keeps the old resourceVersion.
  const Json unstored = std::exchange(change.after, Json());
  commit(write);
  return {200, unstored};
}

Reply Cluster::apply(Write& write) {
  const kube::Request& request = write.request;
  const Json& before = write.change.before;
  if (!request.body["apiVersion"] || !request.body["kind"]) {
    return bad_request("an applied object needs apiVersion and kind");
  }
  if (!before && !request.subresource.empty()) return not_found(request.resource, request.key.name);
  if (!before && !kube::uid(request.body).empty()) {
    return conflict(request.resource, request.key.name, "uid mismatch: no existing object was found");
  }
  const std::string manager = parameter(request, "fieldManager") + "/" + request.subresource;
  const Json configuration = Json(request.body).erase({"metadata", "resourceVersion"});
  const auto known = configurations_.find(kube::uid(before));
  const Json previous = known == configurations_.end() ? Json() : known->second[manager];
  Reply reply =
      before ? update(write, applied(before, previous, request.body)) : create(write, configuration);
  if (reply.ok() && write.change.after && !write.dry_run()) {
    configurations_[kube::uid(reply.body)].set(manager, configuration);
  }
  return reply;
}

Reply Cluster::remove(Write& write) {
  const kube::Request& request = write.request;
  const Json& before = write.change.before;
  if (auto refusal = vet(write)) return *refusal;
  for (const auto& [field, value] : request.body["preconditions"].members()) {
    if (value && value != before["metadata"][field]) {
      return conflict(request.resource, request.key.name, "Precondition failed: the " + field + " differs");
    }
  }
  std::string policy = request.body["propagationPolicy"].str();
  if (policy.empty()) policy = parameter(request, "propagationPolicy");
  if (policy.empty() && request.resource == kube::kBatchJobs && !kube::deleting(before)) policy = "Orphan";
  write.change.after = as_deleted(before, policy, clock_.wall());
  if (Json held = commit(write)) return {200, std::move(held)};
  return {200, Json::object(
                   {{"apiVersion", "v1"},
                    {"details", details(request.resource, request.key.name).set("uid", kube::uid(before))},
                    {"kind", "Status"},
                    {"metadata", Json::object()},
                    {"status", "Success"}})};
}

std::optional<Reply> Cluster::vet(Write& write) {
  Change& change = write.change;
  std::optional<Reply> refusal;
  admissions_.notify(change, refusal);
  return refusal || !change.after ? refusal : check_metadata(change.resource, change.before, change.after);
}

Json Cluster::commit(Write& write) {
  Change& change = write.change;
  if (change.after == change.before || write.dry_run()) return change.after;
  Collection& collection = write.collection;
  const kube::Key key = kube::key(change.after ? change.after : change.before);
  RevisionPtr& stored = collection.objects[key];
  Commit commit{++version_, stored, nullptr};
  if (change.after) {
    change.after.set({"metadata", "resourceVersion"}, std::to_string(version_));
    stored = commit.after = std::make_shared<Revision>(change.after);
  } else {
    collection.objects.erase(key);
    configurations_.erase(kube::uid(change.before));
  }
  collection.history.push_back(commit);
  if (collection.history.size() > options_.history) {
    collection.forgotten_up_to = collection.history.front().version;
    collection.history.pop_front();
  }
  collection.watchers.notify(commit);
  observers_.notify(change);
  return change.after;
}

Json Cluster::get(const kube::Resource& resource, const kube::Key& key) const {
  const auto collection = collections_.find(resource);
  if (collection == collections_.end()) return {};
  const auto found = collection->second.objects.find(key);
  return found == collection->second.objects.end() ? Json() : found->second->object();
}

std::vector<Json> Cluster::list(const kube::Resource& resource) const {
  std::vector<Json> objects;
  if (const auto collection = collections_.find(resource); collection != collections_.end()) {
    for (const auto& [key, revision] : collection->second.objects) objects.push_back(revision->object());
  }
  return objects;
}

Json Cluster::put(const kube::Resource& resource, Json object, const std::string& writer) {
  const auto write = [&](Verb verb, const Json& current, std::string subresource) {
    object.set({"metadata", "resourceVersion"}, kube::version(current)).erase({"metadata", "uid"});
    Reply reply = perform({verb, resource, kube::key(object), std::move(subresource), object}, writer);
    if (!reply.ok()) throw std::runtime_error(name() + ": " + reply.error);
    return reply.body;
  };
  const Json before = get(resource, kube::key(object));
  const Json stored = write(before ? Verb::kReplace : Verb::kCreate, before, "");
  const Json current = get(resource, kube::key(object));
  return !current || current["status"] == object["status"] ? stored
                                                           : write(Verb::kReplace, current, "status");
}

void Cluster::touch(const kube::Resource& resource, const kube::Key& key, const std::string& writer) {
  const Json before = get(resource, key);
  if (!before) return;
  const kube::Request request;
  Write write{request,
              collections_.at(resource),
              {resource, before, Json(before).erase({"metadata", "resourceVersion"}), writer}};
  commit(write);
}

Handle Cluster::admit(Admission admission) {
  return admissions_.add([admission = std::move(admission)](Change& change, std::optional<Reply>& refusal) {
    if (!refusal) refusal = admission(change);
  });
}

Handle Cluster::observe(std::function<void(const Change&)> observer) {
  return observers_.add(std::move(observer));
}

void Cluster::serve(ServedResource served) {
  const auto [place, is_new] = collections_.try_emplace(served.resource);
  if (is_new) place->second.forgotten_up_to = version_;
  place->second.served = std::move(served);
  ++layout_version_;
}

void Cluster::withdraw(const kube::Resource& resource) {
  const auto found = collections_.find(resource);
  if (found == collections_.end()) return;
  const kube::Request request;
  while (!found->second.objects.empty()) {
    Write write{
        request, found->second, {resource, found->second.objects.begin()->second->object(), {}, "test"}};
    commit(write);
  }
  found->second.on_hang_up.notify();
  collections_.erase(found);
  ++layout_version_;
}

void Cluster::restart() {
  for (auto& [resource, collection] : collections_) {
    collection.history.clear();
    collection.forgotten_up_to = version_;
    collection.on_hang_up.notify();
  }
}

Collection* Cluster::collection(std::string_view api_version, std::string_view plural) {
  for (auto& [resource, collection] : collections_) {
    if (resource.plural == plural && resource.api_version() == api_version) return &collection;
  }
  return nullptr;
}

}  // namespace rayferry::memory
