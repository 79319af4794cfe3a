#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "e2e/scenarios/scenario.h"
#include "e2e/standin/jobs.h"

// What many scenarios do to a job in the course of its life, and ask about it.
namespace rayferry::scenarios {

inline constexpr const char* kOrigin = "kueue.x-k8s.io/multikueue-origin";

inline void set_cpu_quota(const Scenario& s, const Cluster& cluster, const std::string& cpu) {
  cluster.edit(kube::kClusterQueues, s.id, [&](Json& queue) {
    Json& group = queue.edit({"spec", "resourceGroups"}).edit_items().at(0);
    group.edit("flavors").edit_items().at(0).edit("resources").edit_items().at(0).set("nominalQuota", cpu);
  });
}

// What runs on the other worker stays there.
inline void leave_room_only_on(const Scenario& s, const Cluster& worker) {
  set_cpu_quota(s, worker.name() == "w1" ? s.w2 : s.w1, "0");
  set_cpu_quota(s, worker, "100");
}

inline void patch(const Cluster& cluster, const Json& object, const Json& merge_patch) {
  cluster.patch(cluster.resource_of(object), kube::name(object), merge_patch);
}

// Null removes the annotation.
inline void annotate(const Cluster& cluster, const Json& object, std::string_view key, const Json& value) {
  patch(cluster, object, Json().set({"metadata", "annotations", key}, value));
}

inline void set_active(const Scenario& s, const Json& job, bool active) {
  patch(s.manager, s.workload(job), Json().set({"spec", "active"}, active));
}

// As that check's controller would.
inline void set_check(const Scenario& s, const Json& job, const std::string& check,
                      const std::string& state) {
  s.manager.edit_status(kube::kWorkloads, kube::name(s.workload(job)), [&](Json& workload) {
    for (Json& entry : workload.edit({"status", "admissionChecks"}).edit_items()) {
      if (entry["name"] == check) entry.set("state", state).set("message", "by hand");
    }
  });
}

inline void set_condition(const Cluster& cluster, const Json& object, const kube::Condition& condition) {
  cluster.edit_status(cluster.resource_of(object), kube::name(object), [&](Json& latest) {
    latest = kube::with_condition(latest, condition, fleet::loop().wall());
  });
}

// Server-side apply of these fields of a Workload's status, and of no others.
inline kube::Reply apply_status(const Scenario& s, const Json& job, const std::string& field_manager,
                                const Json& status) {
  auto request = kube::apply(
      kube::kWorkloads, standin::object(kube::kWorkloads, kube::key(s.workload(job))).set("status", status));
  request.subresource = "status";
  const auto api = s.manager.new_api({.field_manager = field_manager});
  std::optional<kube::Reply> reply;
  const Handle call = api->send(request, [&](kube::Reply answer) { reply = std::move(answer); });
  fleet::await("the answer to an apply", [&] { return reply.has_value(); });
  return *reply;
}

inline bool reserved(const Scenario& s, const Json& job) {
  return kube::is_true(s.workload(job), "QuotaReserved");
}

inline bool succeeded(const Scenario& s, const Json& job) {
  return kube::condition(s.workload(job), "Finished")["reason"] == "Succeeded";
}

inline Json nominees(const Scenario& s, const Json& job) {
  return s.workload(job)["status"]["nominatedClusterNames"];
}

inline bool names_no_worker(const Scenario& s, const Json& job) {
  const Json status = s.workload(job)["status"];
  return status["clusterName"].str().empty() && status["nominatedClusterNames"].items().empty();
}

inline bool offered_to_both(const Scenario& s, const Json& job) {
  return s.workload_copy(s.w1, job) && s.workload_copy(s.w2, job);
}

inline bool gone_from(const Scenario& s, const Cluster& worker, const Json& job) {
  return !s.workload_copy(worker, job) && !on(worker, job);
}

// It has started just so, and the manager shows it as admitted and running.
inline bool runs_after(const Scenario& s, const Json& job, const std::string& starts) {
  if (s.starts(job) != starts) return false;
  const Json now = on(s.manager, job);
  return kube::is_true(s.workload(job), "Admitted") && !standin::is_suspended(now) &&
         standin::pods_ready(now);
}

inline bool ran_twice_at_once(const Scenario& s) {
  return std::ranges::any_of(s.runs(), &fleet::Run::overlapped);
}

// The first state of an object of that kind to pass the test; null if there was none.
inline Json first_seen(const Scenario& s, const Cluster& cluster, const kube::Resource& kind,
                       const std::function<bool(const Json&)>& test) {
  for (const Change& change : s.history(cluster, kind)) {
    if (change.after && test(change.after)) return change.after;
  }
  return {};
}

// Kueue resets a check soon after Retry or Rejected, so those states are found only in the past.
inline Json past_check(const Scenario& s, const std::string& workload_name, const std::string& state) {
  const auto check = [&](const Json& workload) {
    return workload["status"]["admissionChecks"].find("name", s.id);
  };
  return check(first_seen(s, s.manager, kube::kWorkloads, [&](const Json& workload) {
    return kube::name(workload) == workload_name && check(workload)["state"] == state;
  }));
}

// Waits for the rejection, and returns its message.
inline std::string rejection(const Scenario& s, const Json& job) {
  EVENTUALLY(s.workload(job)["spec"]["active"] == false);
  return past_check(s, kube::name(s.workload(job)), "Rejected")["message"].str();
}

inline bool warned(const Cluster& cluster, const Json& object, std::string_view text) {
  return std::ranges::any_of(cluster.events(kube::name(object)), [&](const Json& event) {
    return event["type"] == "Warning" && contains(event["note"].str(), text);
  });
}

// The Workload that Kueue would make, for a kind of job that it is not watching.
inline Json workload_for(const Json& owner) {
  Json reference = Json::object({{"apiVersion", owner["apiVersion"]}, {"kind", owner["kind"]}});
  reference.set("name", kube::name(owner)).set("uid", kube::uid(owner)).set("controller", true);
  return tiny_workload(lower(owner["kind"].str()) + "-" + kube::name(owner), kQueue)
      .set({"metadata", "ownerReferences"}, Json::array({reference}));
}

}  // namespace rayferry::scenarios
