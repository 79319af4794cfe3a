#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "base/chrono.h"
#include "base/json.h"

// Reading the parts that all Kubernetes objects share. A null Json stands for an absent object.
namespace rayferry::kube {

struct Key {
  std::string ns;  // Empty for a cluster-scoped object.
  std::string name;
  std::string str() const { return ns.empty() ? name : ns + "/" + name; }
  friend auto operator<=>(const Key&, const Key&) = default;
};

// For Json::parse: they are half of a typical object, and of no use to a controller.
inline constexpr Json::Omit kManagedFields{"metadata", "managedFields"};

const std::string& name(const Json& object);
const std::string& ns(const Json& object);
const std::string& uid(const Json& object);
const std::string& version(const Json& object);  // resourceVersion
Key key(const Json& object);
const std::string& label(const Json& object, std::string_view key);
const std::string& annotation(const Json& object, std::string_view key);
WallTime created(const Json& object);
bool deleting(const Json& object);
bool has_finalizer(const Json& object, std::string_view finalizer);
Json with_finalizer(Json object, std::string_view finalizer);
Json without_finalizer(Json object, std::string_view finalizer);
// The owner reference with `controller: true`.
const Json& controller(const Json& object);

// Whether resourceVersion `a` is after `b`. Meaningful only within one resource of one cluster.
bool newer(std::string_view a, std::string_view b);

const Json& condition(const Json& object, std::string_view type);
bool is_true(const Json& object, std::string_view condition_type);

struct Condition {
  std::string type;
  bool status = false;
  std::string reason;
  std::string message;
};
// Sets observedGeneration, and moves lastTransitionTime only when the status flips.
Json with_condition(Json object, const Condition& condition, WallTime now);

}  // namespace rayferry::kube
