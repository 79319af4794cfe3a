#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/client/api.h"
#include "kube/meta/schema.h"

namespace rayferry::kube {

// The wanted resources that a cluster serves, each with its schema; null where that is not wanted or not
// published.
using Served = std::map<Resource, std::shared_ptr<const Schema>>;

// Schemas by the hash of their document, so that like clusters share one download and one copy.
using SchemaCache = std::map<std::string, std::weak_ptr<const Schema>>;

// Finds out what one cluster serves. While that stays the same, a refresh costs one small authenticated
// request, so it also does as a heartbeat.
class Discovery {
 public:
  // `with_schema` and `without_schema` are the wanted resources.
  Discovery(Api& api, SchemaCache& schemas, std::vector<Resource> with_schema,
            std::vector<Resource> without_schema);
  ~Discovery();
  Discovery(const Discovery&) = delete;
  Discovery& operator=(const Discovery&) = delete;

  // Calls back with an ok Reply, or with the failure, which leaves `served` as it was. Cancels an earlier
  // refresh. `timeout` is for the first, small request. The callback may destroy this object.
  void refresh(Duration timeout, std::function<void(const Reply&)> done);
  const Served& served() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
