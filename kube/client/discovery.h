#pragma once

#include <map>

#include "kube/client/api.h"
#include "kube/meta/schema.h"

namespace rayferry::kube {

// Served holds the wanted resources that a cluster serves. A schema is null if it is not wanted or not
// published.
using Served = std::map<Resource, std::shared_ptr<const Schema>>;

// Schemas are kept by the hash of their document, so that similar clusters share one download and one copy.
using SchemaCache = std::map<std::string, std::weak_ptr<const Schema>>;

// Discovery finds out what one cluster serves. While that stays the same, a refresh costs one small
// authenticated request, so it also serves as a health probe.
class Discovery {
 public:
  // `with_schema` and `without_schema` are the wanted resources.
  Discovery(Api& api, SchemaCache& schemas, std::vector<Resource> with_schema,
            std::vector<Resource> without_schema);
  ~Discovery();

  // Calls back with a successful Reply, or with the failure, which leaves `served` unchanged. An earlier
  // refresh is cancelled. `timeout` applies to the first, small request. The callback may destroy this
  // object.
  void refresh(Duration timeout, std::function<void(const Reply&)> done);
  const Served& served() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
