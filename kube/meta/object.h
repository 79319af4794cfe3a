#pragma once

#include <compare>

#include "base/chrono.h"
#include "base/json.h"

// These functions read the parts that all Kubernetes objects share. A null Json stands for an absent object.
namespace rayferry::kube {

struct Key {
  std::string ns;  // This is empty for a cluster-scoped object.
  std::string name;
  std::string str() const { return ns.empty() ? name : ns + "/" + name; }
  friend auto operator<=>(const Key&, const Key&) = default;
};

// With these options Json::parse skips managedFields, which are half of a typical object and of no use to a
// controller. The reply to a write has the same text as its watch event, and most writes leave the spec as it
// was, so neither is parsed twice.
inline constexpr JsonParseOptions kManagedFields{.omit_parent = "metadata",
                                                 .omit_key = "managedFields",
                                                 .truncate_deep_values = true,
                                                 .stable_key = "spec",
                                                 .identity_key = "uid"};

inline const std::string& name(const Json& object) { return object["metadata"]["name"].str(); }
inline const std::string& ns(const Json& object) { return object["metadata"]["namespace"].str(); }
inline const std::string& uid(const Json& object) { return object["metadata"]["uid"].str(); }
inline const std::string& version(const Json& object) { return object["metadata"]["resourceVersion"].str(); }
inline Key key(const Json& object) { return {ns(object), name(object)}; }
const std::string& label(const Json& object, std::string_view key);
const std::string& annotation(const Json& object, std::string_view key);
WallTime created(const Json& object);
bool deleting(const Json& object);
bool has_finalizer(const Json& object, std::string_view finalizer);
Json with_finalizer(Json object, std::string_view finalizer);
Json without_finalizer(Json object, std::string_view finalizer);
// Returns the owner reference that has `controller: true`.
const Json& controller(const Json& object);
// Tools such as Argo CD mark their objects with these keys, and prune a marked object that is not in their
// manifests.
bool is_deployment_claim(std::string_view key);

// Returns true if resourceVersion `a` is after `b`. Both must come from the same resource of the same
// cluster.
bool newer(std::string_view a, std::string_view b);

const Json& condition(const Json& object, std::string_view type);
bool is_true(const Json& object, std::string_view condition_type);

struct Condition {
  std::string type;
  bool status = false;
  std::string reason;
  std::string message;
};
// This also sets observedGeneration, and changes lastTransitionTime only when the status changes.
Json with_condition(Json object, const Condition& condition, WallTime now);

struct Event {
  Json regarding;  // Only the type and the identity of this object are used.
  bool warning = false;
  std::string reason;
  std::string note;
};

}  // namespace rayferry::kube
