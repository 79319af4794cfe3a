#pragma once

#include "base/json.h"
#include "kube/meta/resource.h"

namespace rayferry::kube {

// A Schema says which fields of one kind a cluster keeps, and what their defaults are. It is far smaller than
// the OpenAPI document that it comes from.
class Schema {
 public:
  // Reads the OpenAPI v3 document of the resource's group and version, and returns null if it lacks the kind.
  static std::shared_ptr<const Schema> from_openapi(const Json& document, const Resource& resource);

  // `path` leads through objects only, as in {"spec", "managedBy"}.
  bool keeps(const std::vector<std::string>& path) const;
  // Returns the fields of `object` that this cluster would prune, such as
  // "spec.workerGroupSpecs[0].priority". A field is not reported if it is null or empty, or holds the default
  // that `source`, if given, would fill in.
  std::vector<std::string> pruned(const Json& object, const Schema* source) const;

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace rayferry::kube
