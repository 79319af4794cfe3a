#include "testing/memory/rules.h"

#include <fmt/core.h>

#include "kube/meta/selector.h"
#include "testing/memory/status.h"

namespace rayferry::memory {
namespace {

void assign(Json& object, std::string_view key, const Json& value) {
  if (value) {
    object.set(key, value);
  } else {
    object.erase(key);
  }
}

// The server's metadata is typed, so empty maps and lists do not survive.
void drop_empty_metadata(Json& metadata) {
  for (const char* key : {"annotations", "finalizers", "labels", "ownerReferences"}) {
    if (metadata[key].members().empty() && metadata[key].items().empty()) metadata.erase(key);
  }
  metadata.erase("managedFields");
}

void raise_generation(Json& object) {
  if (const std::int64_t generation = object["metadata"]["generation"].integer()) {
    object.set({"metadata", "generation"}, generation + 1);
  }
}

}  // namespace

std::optional<kube::Reply> check_identity(const kube::Request& request, const Json& proposed) {
  if (!proposed.is_object()) return bad_request("the body is not an object");
  if (proposed["apiVersion"] && proposed["apiVersion"].str() != request.resource.api_version()) {
    return bad_request("the API version in the data does not match the expected API version");
  }
  if (!kube::ns(proposed).empty() && !request.key.ns.empty() && kube::ns(proposed) != request.key.ns) {
    return bad_request("the namespace of the provided object does not match the namespace on the request");
  }
  if (request.verb != kube::Verb::kCreate && kube::name(proposed) != request.key.name) {
    return bad_request("the name of the object does not match the name on the URL");
  }
  return std::nullopt;
}

std::optional<kube::Reply> check_preconditions(const ServedResource& served, const kube::Request& request,
                                               const Json& before, const Json& proposed) {
  const kube::Resource& resource = served.resource;
  const std::string& name = request.key.name;
  const bool replacing = request.verb == kube::Verb::kReplace;
  const bool other_uid = !kube::uid(proposed).empty() && kube::uid(proposed) != kube::uid(before);
  if (other_uid && replacing) return conflict(resource, name, "Precondition failed: the UID differs");
  if (kube::version(proposed).empty()) {
    if (served.custom || resource == kube::kLeases) {
      return invalid(resource, name, "metadata.resourceVersion", "must be specified for an update");
    }
  } else if (kube::version(proposed) != kube::version(before)) {
    return conflict(resource, name, "the object has been modified");
  }
  // A custom resource's status takes nothing from the metadata, so there a UID in a patch guards nothing.
  if (other_uid && !(served.custom && request.subresource == "status")) {
    return invalid(resource, name, "metadata.uid", "field is immutable");
  }
  return std::nullopt;
}

std::optional<kube::Reply> check_metadata(const kube::Resource& resource, const Json& before,
                                          const Json& after) {
  const std::string& name = kube::name(after);
  const Json& metadata = after["metadata"];
  if (!before && !kube::is_object_name(name)) {
    return invalid(resource, name, "metadata.name", "must be a lowercase RFC 1123 subdomain");
  }
  for (const auto& [key, value] : metadata["labels"].members()) {
    if (!kube::is_label_value(value.str())) {
      return invalid(resource, name, "metadata.labels", fmt::format("the value of {} is not valid", key));
    }
  }
  std::size_t annotation_bytes = 0;
  for (const auto& [key, value] : metadata["annotations"].members())
    annotation_bytes += key.size() + value.str().size();
  if (annotation_bytes > 256 << 10)
    return invalid(resource, name, "metadata.annotations", "may not be more than 262144 bytes");
  for (const Json& owner : metadata["ownerReferences"].items()) {
    for (const char* key : {"apiVersion", "kind", "name", "uid"}) {
      if (owner[key].str().empty()) {
        return invalid(resource, name, fmt::format("metadata.ownerReferences.{}", key), "must not be empty");
      }
    }
  }
  for (const Json& finalizer : metadata["finalizers"].items()) {
    if (kube::deleting(before) && !kube::has_finalizer(before, finalizer.str())) {
      return invalid(resource, name, "metadata.finalizers", "none can be added to an object being deleted");
    }
  }
  return std::nullopt;
}

Json as_created(const ServedResource& served, Json proposed, const std::string& uid, WallTime now) {
  proposed.set("apiVersion", served.resource.api_version()).set("kind", served.resource.kind);
  if (served.has_status) proposed.erase("status");
  Json& metadata = proposed.edit("metadata");
  metadata.set("uid", uid).set("creationTimestamp", format_time(now));
  metadata.erase("deletionTimestamp").erase("deletionGracePeriodSeconds");
  assign(metadata, "generation", served.custom || served.has_status ? Json(1) : Json());
  drop_empty_metadata(metadata);
  return proposed;
}

Json as_updated(const ServedResource& served, const Json& before, Json proposed, bool status_only) {
  if (status_only) {
    Json after = before;
    assign(after, "status", proposed["status"]);
    return after;
  }
  proposed.set("apiVersion", before["apiVersion"]).set("kind", before["kind"]);
  if (served.has_status) assign(proposed, "status", before["status"]);
  Json& metadata = proposed.edit("metadata");
  for (const char* key : {"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp",
                          "generation", "namespace", "resourceVersion", "uid"}) {
    assign(metadata, key, before["metadata"][key]);
  }
  drop_empty_metadata(metadata);
  if (Json(proposed).set("metadata", before["metadata"]) != before) raise_generation(proposed);
  return proposed;
}

Json as_deleted(Json object, std::string_view propagation_policy, WallTime now) {
  if (!propagation_policy.empty()) {
    for (const auto& [policy, finalizer] :
         {std::pair{"Orphan", kOrphanFinalizer}, std::pair{"Foreground", kForegroundFinalizer}}) {
      object = propagation_policy == policy ? kube::with_finalizer(std::move(object), finalizer)
                                            : kube::without_finalizer(std::move(object), finalizer);
    }
  }
  if (object["metadata"]["finalizers"].items().empty()) return {};
  if (!kube::deleting(object)) {
    object.edit("metadata").set("deletionTimestamp", format_time(now)).set("deletionGracePeriodSeconds", 0);
    raise_generation(object);
  }
  return object;
}

}  // namespace rayferry::memory
