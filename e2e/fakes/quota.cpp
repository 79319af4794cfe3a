#include "e2e/fakes/quota.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "e2e/fakes/objects.h"
#include "kueue/names.h"

namespace rayferry::fakes {
namespace {

using kube::format_quantity;
using kube::Quantity;
using Requests = std::map<std::string, Quantity>;

Quantity amount(const Json& value) {
  const auto parsed = kube::parse_quantity(value);
  return parsed ? *parsed : 0;
}

template <typename Value>
Value at(const std::map<Slot, Value>& values, const Slot& slot) {
  const auto found = values.find(slot);
  return found == values.end() ? Value{} : found->second;
}

Quantity positive(Quantity quantity) { return std::max<Quantity>(quantity, 0); }

Requests pod_requests(const Json& pod) {
  const auto of = [](const Json& container) {
    return merge_patched(container["resources"]["limits"],
                         Json::object(container["resources"]["requests"].members()));
  };
  Requests running;
  Requests starting;
  for (const Json& container : pod["initContainers"].items()) {
    const Json requests = of(container);
    for (const auto& [name, value] : requests.members()) {
      starting[name] = std::max(starting[name], running[name] + amount(value));
      if (container["restartPolicy"].str() == "Always") running[name] += amount(value);
    }
  }
  for (const Json& container : pod["containers"].items()) {
    const Json requests = of(container);
    for (const auto& [name, value] : requests.members()) running[name] += amount(value);
  }
  for (auto& [name, total] : running) total = std::max(total, starting[name]);
  return running;
}

struct Room {
  Quantity free = 0;
  Quantity capacity = 0;
};

Room room(const Slot& slot, const Queue& queue, const std::vector<Queue>& peers) {
  Quantity pool = 0;
  Quantity taken = 0;
  for (const Queue& peer : peers) {
    const Quota quota = at(peer.quotas, slot);
    pool += quota.lendable;
    taken += positive(at(peer.usage, slot) - (quota.nominal - quota.lendable));
  }
  const Quota own = at(queue.quotas, slot);
  const Quantity capacity = own.nominal + std::min(pool, own.borrowing_limit.value_or(pool));
  const Quantity usable = std::max(own.nominal + pool - taken, own.nominal - own.lendable);
  return {positive(std::min(capacity, usable) - at(queue.usage, slot)), capacity};
}

bool tolerates(const Json& tolerations, const Json& taint) {
  return std::ranges::any_of(tolerations.items(), [&](const Json& toleration) {
    const auto allows = [&](const char* key) {
      return toleration[key].str().empty() || toleration[key] == taint[key];
    };
    return allows("key") && allows("effect") &&
           (toleration["operator"].str() == "Exists" || toleration["value"].str() == taint["value"].str());
  });
}

// Tries the flavors for the pod sets of one Workload, in turn.
class Assigner {
 public:
  Assigner(const Queue& queue, const std::vector<Queue>& peers) : queue_(queue), peers_(peers) {}

  // Returns the flavor of each resource.
  Result<Json> flavors_for(const Json& pod_set) {
    Json chosen = Json::object();
    for (const auto& [resource, value] : pod_set["resourceUsage"].members()) {
      if (chosen[resource]) continue;
      const Json* group = group_of(resource);
      if (group == nullptr) return Error{fmt::format("resource {} unavailable in ClusterQueue", resource)};
      Requests requests;
      for (const Json& name : (*group)["coveredResources"].items()) {
        if (const Json& asked = pod_set["resourceUsage"][name.str()]) requests[name.str()] = amount(asked);
      }
      const auto flavor = first_fit(*group, pod_set, requests);
      if (!flavor) return Error{flavor.error()};
      for (const auto& [name, quantity] : requests) {
        chosen.set(name, *flavor);
        earlier_[{*flavor, name}] += quantity;
      }
    }
    return chosen;
  }

 private:
  const Json* group_of(const std::string& resource) const {
    for (const Json& group : queue_.spec["resourceGroups"].items()) {
      if (std::ranges::count(group["coveredResources"].items(), resource, &Json::str) > 0) return &group;
    }
    return nullptr;
  }

  Result<std::string> first_fit(const Json& group, const Json& pod_set, const Requests& requests) const {
    std::vector<std::string> reasons;
    for (const Json& flavor : group["flavors"].items()) {
      const auto against = objections(flavor["name"].str(), pod_set, requests);
      if (against.empty()) return flavor["name"].str();
      reasons.insert(reasons.end(), against.begin(), against.end());
    }
    std::ranges::sort(reasons);
    return Error{join(reasons, ", ")};
  }

  std::vector<std::string> objections(const std::string& flavor, const Json& pod_set,
                                      const Requests& requests) const {
    const Json& nodes = queue_.flavors.at(flavor);
    for (const Json& taint : nodes["nodeTaints"].items()) {
      if (taint["effect"].str() == "PreferNoSchedule" || tolerates(pod_set["tolerations"], taint) ||
          tolerates(nodes["tolerations"], taint)) {
        continue;
      }
      return {fmt::format("untolerated taint {{{} {} {} <nil>}} in flavor {}", taint["key"].str(),
                          taint["value"].str(), taint["effect"].str(), flavor)};
    }
    for (const auto& [key, value] : nodes["nodeLabels"].members()) {
      const Json& wanted = pod_set["nodeSelector"][key];
      const auto& allowed = pod_set["affinity"].find("key", key)["values"].items();
      if ((wanted && wanted != value) || (!allowed.empty() && std::ranges::count(allowed, value) == 0))
        return {fmt::format("flavor {} doesn't match node affinity", flavor)};
    }
    std::vector<std::string> reasons;
    for (const auto& [resource, quantity] : requests) {
      const Quantity earlier = at(earlier_, {flavor, resource});
      const auto [free, capacity] = room({flavor, resource}, queue_, peers_);
      if (earlier + quantity > capacity) {
        reasons.push_back(fmt::format(
            "insufficient quota for {} in flavor {}, previously considered podsets requests ({}) + current "
            "podset request ({}) > maximum capacity ({})",
            resource, flavor, format_quantity(earlier), format_quantity(quantity),
            format_quantity(capacity)));
      } else if (earlier + quantity > free) {
        reasons.push_back(fmt::format("insufficient unused quota for {} in flavor {}, {} more needed",
                                      resource, flavor, format_quantity(earlier + quantity - free)));
      }
    }
    return reasons;
  }

  const Queue& queue_;
  const std::vector<Queue>& peers_;
  Usage earlier_;
};

}  // namespace

Queue read_queue(const Json& cluster_queue, const View& view) {
  Queue queue{kube::name(cluster_queue), cluster_queue["spec"]};
  for (const Json& group : queue.spec["resourceGroups"].items()) {
    for (const Json& flavor : group["flavors"].items()) {
      const std::string& name = flavor["name"].str();
      queue.flavors[name] = view.get(kueue::kResourceFlavors.kind, {"", name})["spec"];
      for (const Json& resource : flavor["resources"].items()) {
        Quota& quota = queue.quotas[{name, resource["name"].str()}];
        quota.nominal = amount(resource["nominalQuota"]);
        quota.lendable = resource["lendingLimit"] ? amount(resource["lendingLimit"]) : quota.nominal;
        if (resource["borrowingLimit"]) quota.borrowing_limit = amount(resource["borrowingLimit"]);
      }
    }
  }
  return queue;
}

bool is_stopped(const Json& queue) { return queue["spec"]["stopPolicy"].str().starts_with("Hold"); }

kube::Condition queue_activity(const Json& cluster_queue, const View& view) {
  std::vector<std::string> no_flavor, no_check, inactive, multikueue, per_flavor;
  for (const Json& group : cluster_queue["spec"]["resourceGroups"].items()) {
    for (const Json& flavor : group["flavors"].items()) {
      const std::string& name = flavor["name"].str();
      if (!view.get(kueue::kResourceFlavors.kind, {"", name})) no_flavor.push_back(name);
    }
  }
  for (const Json& rule : cluster_queue["spec"]["admissionChecksStrategy"]["admissionChecks"].items()) {
    const std::string& name = rule["name"].str();
    const Json check = view.get(kueue::kAdmissionChecks.kind, {"", name});
    if (!kube::is_true(check, "Active")) (check ? inactive : no_check).push_back(name);
    if (check["spec"]["controllerName"].str() != kMultiKueue) continue;
    multikueue.push_back(name);
    if (!rule["onFlavors"].items().empty()) per_flavor.push_back(name);
  }

  std::string reason;
  std::vector<std::string> faults;
  const auto fault = [&](bool present, const char* code, const char* text,
                         const std::vector<std::string>& names) {
    if (!present) return;
    if (reason.empty()) reason = code;
    faults.push_back(text + join(names, ","));
  };
  fault(is_stopped(cluster_queue), "Stopped", "is stopped", {});
  fault(!no_flavor.empty(), "FlavorNotFound", "references missing ResourceFlavor(s): ", no_flavor);
  fault(!no_check.empty(), "AdmissionCheckNotFound", "references missing AdmissionCheck(s): ", no_check);
  fault(!inactive.empty(), "AdmissionCheckInactive", "references inactive AdmissionCheck(s): ", inactive);
  fault(multikueue.size() > 1, "MultipleMultiKueueAdmissionChecks",
        "Cannot use multiple MultiKueue AdmissionChecks on the same ClusterQueue, found: ", multikueue);
  fault(!per_flavor.empty(), "MultiKueueAdmissionCheckAppliedPerFlavor",
        "Cannot specify MultiKueue AdmissionCheck per flavor, found: ", per_flavor);
  if (faults.empty()) return {"Active", true, "Ready", "Can admit new workloads"};
  return {"Active", false, reason, "Can't admit new workloads: " + join(faults, ", ") + "."};
}

Json demand_of(const Json& workload) {
  Json demand = Json::array();
  for (const Json& pod_set : workload["spec"]["podSets"].items()) {
    const Json& pod = pod_set["template"]["spec"];
    const std::int64_t count = pod_set["count"].integer(1);
    Json usage = Json::object();
    for (const auto& [name, quantity] : pod_requests(pod)) {
      if (quantity > 0) usage.set(name, format_quantity(quantity * count));
    }
    // Of a node affinity, this fake knows only the first term, and only the operator In.
    const Json& affinity = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    demand.push(Json::object({{"affinity", affinity["nodeSelectorTerms"].item(0)["matchExpressions"]},
                              {"count", count},
                              {"name", pod_set["name"]},
                              {"nodeSelector", pod["nodeSelector"]},
                              {"resourceUsage", usage},
                              {"tolerations", pod["tolerations"]}}));
  }
  return demand;
}

Result<Json> assign(const Json& demand, const Queue& queue, const std::vector<Queue>& peers) {
  if (!queue.spec["namespaceSelector"])
    return Error{"Workload namespace doesn't match ClusterQueue selector"};
  Assigner assigner(queue, peers);
  Json admission = Json().set("clusterQueue", queue.name);
  for (Json pod_set : demand.items()) {
    const auto flavors = assigner.flavors_for(pod_set);
    if (!flavors) {
      return Error{
          fmt::format("couldn't assign flavors to pod set {}: {}", pod_set["name"].str(), flavors.error())};
    }
    admission.edit("podSetAssignments")
        .push(pod_set.erase("affinity").erase("nodeSelector").erase("tolerations").set("flavors", *flavors));
  }
  return admission;
}

void add_usage(Usage& usage, const Json& admission, int sign) {
  for (const Json& pod_set : admission["podSetAssignments"].items()) {
    for (const auto& [resource, value] : pod_set["resourceUsage"].members()) {
      usage[{pod_set["flavors"][resource].str(), resource}] += sign * amount(value);
    }
  }
}

Json usage_report(const Queue& queue, const Usage& usage) {
  Json report;
  for (const auto& [slot, quota] : queue.quotas) {
    if (!report.find("name", slot.flavor)) report.push(Json().set("name", slot.flavor));
    const Quantity total = at(usage, slot);
    const Quantity borrowed = queue.spec["cohortName"] ? positive(total - quota.nominal) : 0;
    report.edit_items()
        .back()
        .edit("resources")
        .push(Json::object({{"borrowed", format_quantity(borrowed)},
                            {"name", slot.resource},
                            {"total", format_quantity(total)}}));
  }
  return report;
}

}  // namespace rayferry::fakes
