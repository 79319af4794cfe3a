#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kube/meta/object.h"
#include "kube/meta/resource.h"
#include "testing/memory/subscribers.h"

namespace rayferry::memory {

struct ServedResource {
  kube::Resource resource;
  bool namespaced = true;
  bool has_status = true;  // The resource has the subresource status.
  bool custom = true;      // The resource comes from a CRD, and is not built in.
  // The schema is published under /openapi/v3, but not enforced. If it is null, one that keeps every field
  // is.
  Json schema;
};

// One version of one object, serialised at most once however many read it.
class Revision {
 public:
  explicit Revision(Json object) : object_(std::move(object)) {}
  const Json& object() const { return object_; }
  const std::string& text() const {
    if (text_.empty()) text_ = object_.dump();
    return text_;
  }

 private:
  Json object_;
  mutable std::string text_;
};
using RevisionPtr = std::shared_ptr<const Revision>;

struct Commit {
  std::uint64_t version = 0;
  RevisionPtr before;  // This is null for a creation.
  RevisionPtr after;   // This is null for a deletion.
};

// The stored objects of one resource, and their recent past.
struct Collection {
  ServedResource served;
  std::map<kube::Key, RevisionPtr> objects;
  std::deque<Commit> history;
  std::uint64_t forgotten_up_to = 0;  // A watch from an earlier version has expired.
  Subscribers<const Commit&> watchers;
  Subscribers<> on_hang_up;  // This tells the collection's watches to end.
};

}  // namespace rayferry::memory
