#include "server/queue_summary.h"

#include "dispatcher/model/capacity.h"
#include "server/gateway/access_review.h"

namespace rayferry::server {
namespace {

Json to_json(const dispatcher::Reach& reach) {
  Json largest = Json::object();
  for (const auto& [resource, most] : reach.largest) largest.set(resource, kube::format_quantity(most));
  return Json::object({{"name", reach.flavor},
                       {"nodeLabels", Json::object(reach.node_labels.members())},
                       {"largest", largest},
                       {"workers", Json::strings(reach.workers)}});
}

}  // namespace

Json to_json(const dispatcher::QueueLoad& load) {
  return Json::object({{"running", load.running},
                       {"waiting", load.waiting},
                       {"stuck", load.stuck},
                       {"longestWaitSeconds", load.longest_wait / 1s}});
}

http::Response summarise_queue(const dispatcher::Fleet& fleet, const Route& route, WallTime now) {
  const dispatcher::Cluster& manager = fleet.manager();
  if (!manager.quota.has(route.key))
    return refusal(404, "there is no LocalQueue " + route.key.name + " in the namespace " + route.key.ns);
  const dispatcher::Route* workers = fleet.routes().of_queue(route.key);
  Json summary = Json::object();
  if (workers != nullptr) {
    summary = to_json(fleet.census().by_queue(manager, fleet.routes(), now).at(route.key));
    summary.set("flavors", Json::array());
    for (const dispatcher::Reach& reach : reach_of(manager, *workers, route.key))
      summary.edit("flavors").push(to_json(reach));
  }
  if (const auto place = fleet.census().place_of(manager, {route.key.ns, route.parameter("workload")}))
    summary.set("place", Json::object({{"position", place->position}, {"length", place->length}}));
  summary.set("name", route.key.name).set("dispatches", workers != nullptr);
  return {200, {{"Content-Type", "application/json"}}, summary.dump()};
}

}  // namespace rayferry::server
