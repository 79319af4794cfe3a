#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "kube/meta/resource.h"

namespace rayferry::kube {

// Which fields of one kind a cluster keeps, and their defaults. Far smaller than the document it came from.
class Schema {
 public:
  // From the OpenAPI v3 document of the resource's group and version; null if it lacks the kind.
  static std::shared_ptr<const Schema> from_openapi(const Json& document, const Resource& resource);

  // For a path through objects: {"spec", "managedBy"}.
  bool keeps(const std::vector<std::string>& path) const;
  // The fields of `object` that this cluster would prune: "spec.workerGroupSpecs[0].priority". A field is
  // forgiven if it is null or empty, or holds the default that `source`, if not null, would have filled in.
  std::vector<std::string> pruned(const Json& object, const Schema* source) const;

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace rayferry::kube
