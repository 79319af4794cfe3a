// What rayferry knows of the Workloads of an elastic job.
#include <tuple>

#include "kueue/workload.h"

namespace rayferry::kueue {

// For a moment, both a slice and its replacement have a reservation.
bool Workload::supersedes(const Workload& other) const {
  const auto standing = [](const Workload& one, const Workload& rival) {
    return std::tuple(bool(one), !one.is_finished(), !one.is_replaced(), one.has_reservation(),
                      one.replaces(kube::key(rival)), kube::created(one));
  };
  return standing(*this, other) > standing(other, *this);
}

Size Workload::size() const {
  Size size;
  for (const Json& pod_set : pod_sets().items()) size[pod_set["name"].str()] = pod_set["count"].integer(1);
  return size;
}

bool Workload::has_pods_like(const Workload& other) const {
  const auto resources = [](const Json& container) { return container["resources"]; };
  return std::ranges::equal(pod_sets().items(), other.pod_sets().items(), [&](const Json& a, const Json& b) {
    return std::ranges::equal(a["template"]["spec"]["containers"].items(),
                              b["template"]["spec"]["containers"].items(), {}, resources, resources);
  });
}

Workload Workload::with_size(const Size& size) const {
  Json resized = pod_sets();
  for (Json& pod_set : resized.edit_items()) {
    if (const auto count = size.find(pod_set["name"].str()); count != size.end())
      pod_set.set("count", count->second);
  }
  return with({"spec", "podSets"}, std::move(resized));
}

Workload Workload::as_replaced(WallTime now) const {
  return Workload(kube::with_condition(
      *this, {"Finished", true, "WorkloadSliceReplaced", "A larger slice has replaced it"}, now));
}

Workload Workload::without_admission_marks(const Workload& first) const {
  if (!is_replacement() || !pod_sets()) return *this;
  Json unmarked = pod_sets();
  for (Json& pod_set : unmarked.edit_items()) {
    for (const std::string_view key : {kWorkloadAnnotation, kSliceName})
      pod_set.erase({"template", "metadata", "annotations", key});
    for (const char* key :
         {"kueue.x-k8s.io/podset", "kueue.x-k8s.io/local-queue-name", "kueue.x-k8s.io/cluster-queue-name"})
      pod_set.erase({"template", "metadata", "labels", key});
    const Json& original = first.pod_sets().find("name", pod_set["name"].str())["template"]["spec"];
    if (!original) continue;
    Json& spec = pod_set.edit({"template", "spec"});
    for (const char* key : {"nodeSelector", "tolerations"})
      original[key] ? spec.set(key, original[key]) : spec.erase(key);
  }
  return with({"spec", "podSets"}, std::move(unmarked));
}

Json Workload::assignments_in_use() const {
  Json in_use = assignments();
  if (!in_use || !is_elastic()) return in_use;
  for (Json& assignment : in_use.edit_items()) {
    const std::int64_t admitted = assignment["count"].integer();
    const std::int64_t present = pod_sets().find("name", assignment["name"].str())["count"].integer(admitted);
    if (present < 0 || present >= admitted) continue;
    for (const Json usage = assignment["resourceUsage"]; const auto& [resource, value] : usage.members())
      assignment.set({"resourceUsage", resource}, kube::format_quantity(amount(value) / admitted * present));
    assignment.set("count", present);
  }
  return in_use;
}

}  // namespace rayferry::kueue
