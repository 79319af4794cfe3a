#include "e2e/harness/steps.h"

#include <algorithm>

#include "adapter/ray/resources.h"
#include "kueue/names.h"

namespace rayferry::scenarios {

Setup replacing_multikueue(Setup setup) {
  setup.run.replace_multikueue = true;
  return setup;
}

Setup all_at_once(Setup setup) {
  setup.run.placement = "all-at-once";
  return setup;
}

Setup like_multikueue(Setup setup) { return replacing_multikueue(all_at_once(std::move(setup))); }

Setup with_manager_as_worker(Setup setup) {
  setup.run.chart_values.set({"rbac", "managerAsWorker"}, true);
  return setup;
}

Setup with_widgets(Setup setup) {
  setup.run.chart_values.set({"config", "custom-kinds"},
                             R"([{"api-version": "example.com/v1", "kind": "Widget"}])"_json);
  return setup;
}

Json prefixed(const std::string& key, const std::string& value) {
  return Json().set("rayferry.io/" + key, value);
}

void annotate(const Scenario& s, const Json& object, const std::string& key, const Json& value) {
  s.manager.patch(s.manager.resource_of(object), kube::name(object),
                  Json().set({"metadata", "annotations", "rayferry.io/" + key}, value));
}

Json entry(const Scenario& s, const std::string& worker) {
  return s.manager.get(kueue::kMultiKueueClusters, worker);
}

bool is_inactive(const Scenario& s, const Cluster& worker) {
  const Json active = kube::condition(s.manager.get(kueue::kAdmissionChecks, s.id), "Active");
  return contains(cut(active["message"].str(), "Inactive clusters:").second, worker.name());
}

void cut_off(Scenario& s, const Cluster& worker) {
  s.proxy(worker).down();
  EVENTUALLY(is_inactive(s, worker));
}

void set_queue(const Scenario& s, const Cluster& worker, fakes::QueueSpec spec) {
  spec.name = spec.flavor = s.id;
  worker.edit(kueue::kClusterQueues, s.id,
              [&](Json& queue) { queue.set("spec", fakes::cluster_queue(spec)["spec"]); });
}

Json occupy(const Scenario& s, const Cluster& worker, const std::string& cpu) {
  Json job = worker.create(s.local_job({.name = "own-" + worker.name(), .queue = kQueue, .cpu = cpu}));
  EVENTUALLY(worker.get(kueue::kClusterQueues, s.id)["status"]["admittedWorkloads"].integer() > 0);
  return job;
}

const Cluster& running(const Scenario& s, const Json& job) {
  const Cluster& worker = s.placed(job);
  EVENTUALLY(on(s.manager, job)["status"]["jobStatus"] == "RUNNING");
  return worker;
}

std::string reason(const Scenario& s, const Json& job) { return s.check(job)["message"].str(); }

bool told(const Scenario& s, const Json& job, std::string_view text) {
  return std::ranges::any_of(s.manager.events(kube::name(job)),
                             [&](const Json& event) { return contains(event["note"].str(), text); });
}

std::string state(const Cluster& cluster, const Json& job) {
  return on(cluster, job)["status"]["jobDeploymentStatus"].str();
}

bool completed(const Scenario& s, const Json& job) {
  return state(s.manager, job) == "Complete" &&
         kube::condition(s.workload(job), "Finished")["reason"] == "Succeeded";
}

bool is_done_with(const Cluster& worker, const Json& job) {
  const Json copy = on(worker, job);
  return !copy || !kube::label(copy, kKeptUntil).empty();
}

bool is_clean(const Cluster& worker) {
  return worker.list(kueue::kWorkloads).empty() &&
         worker.list(adapter::kRayJobs, std::string("!") + kKeptUntil).empty();
}

int offers(const Scenario& s, const Cluster& worker, const Json& job) {
  return static_cast<int>(
      std::ranges::count_if(s.history(worker, kueue::kWorkloads), [&](const Change& change) {
        return !change.before && kube::annotation(change.after, "rayferry.io/job-uid") == kube::uid(job);
      }));
}

std::vector<std::string> writes(Scenario& s, const Cluster& proxied) {
  std::vector<std::string> found;
  for (const auto& [request, fault, status] : s.proxy(proxied).seen()) {
    if (request.method != "GET" && contains(request.target, "/namespaces/" + s.id))
      found.push_back(request.method + " " + request.target);
  }
  return found;
}

void set_cpu_quota(const Scenario& s, const Cluster& cluster, const std::string& cpu) {
  cluster.edit(kueue::kClusterQueues, s.id, [&](Json& queue) {
    Json& group = queue.edit({"spec", "resourceGroups"}).edit_items().at(0);
    group.edit("flavors").edit_items().at(0).edit("resources").edit_items().at(0).set("nominalQuota", cpu);
  });
}

void leave_room_only_on(const Scenario& s, const Cluster& worker) {
  set_cpu_quota(s, worker.name() == "w1" ? s.w2 : s.w1, "0");
  set_cpu_quota(s, worker, "100");
}

void patch(const Cluster& cluster, const Json& object, const Json& merge_patch) {
  cluster.patch(cluster.resource_of(object), kube::name(object), merge_patch);
}

void annotate(const Cluster& cluster, const Json& object, std::string_view key, const Json& value) {
  patch(cluster, object, Json().set({"metadata", "annotations", key}, value));
}

void set_active(const Scenario& s, const Json& job, bool active) {
  patch(s.manager, s.workload(job), Json().set({"spec", "active"}, active));
}

void set_check(const Scenario& s, const Json& job, const std::string& check, const std::string& state) {
  s.manager.edit_status(kueue::kWorkloads, kube::name(s.workload(job)), [&](Json& workload) {
    for (Json& entry : workload.edit({"status", "admissionChecks"}).edit_items()) {
      if (entry["name"] == check) entry.set("state", state).set("message", "by hand");
    }
  });
}

void set_condition(const Cluster& cluster, const Json& object, const kube::Condition& condition) {
  cluster.edit_status(cluster.resource_of(object), kube::name(object), [&](Json& latest) {
    latest = kube::with_condition(latest, condition, fleet::loop().wall());
  });
}

kube::Reply apply_status(const Scenario& s, const Json& job, const std::string& field_manager,
                         const Json& status) {
  auto request = kube::apply(
      kueue::kWorkloads, fakes::object(kueue::kWorkloads, kube::key(s.workload(job))).set("status", status));
  request.subresource = "status";
  const auto api = s.manager.new_api({.field_manager = field_manager});
  std::optional<kube::Reply> reply;
  const Handle call = api->send(request, [&](kube::Reply answer) { reply = std::move(answer); });
  fleet::await("the answer to an apply", [&] { return reply.has_value(); });
  return *reply;
}

bool reserved(const Scenario& s, const Json& job) { return kube::is_true(s.workload(job), "QuotaReserved"); }

bool succeeded(const Scenario& s, const Json& job) {
  return kube::condition(s.workload(job), "Finished")["reason"] == "Succeeded";
}

Json nominees(const Scenario& s, const Json& job) {
  return s.workload(job)["status"]["nominatedClusterNames"];
}

bool names_no_worker(const Scenario& s, const Json& job) {
  const Json status = s.workload(job)["status"];
  return status["clusterName"].str().empty() && status["nominatedClusterNames"].items().empty();
}

bool offered_to_both(const Scenario& s, const Json& job) {
  return s.workload_copy(s.w1, job) && s.workload_copy(s.w2, job);
}

bool gone_from(const Scenario& s, const Cluster& worker, const Json& job) {
  return !s.workload_copy(worker, job) && is_done_with(worker, job);
}

bool runs_after(const Scenario& s, const Json& job, const std::string& starts) {
  if (s.starts(job) != starts) return false;
  const Json now = on(s.manager, job);
  return kube::is_true(s.workload(job), "Admitted") && !fakes::is_suspended(now) && fakes::pods_ready(now);
}

bool ran_twice_at_once(const Scenario& s) { return std::ranges::any_of(s.runs(), &fleet::Run::overlapped); }

Json first_seen(const Scenario& s, const Cluster& cluster, const kube::Resource& kind,
                const std::function<bool(const Json&)>& test) {
  for (const Change& change : s.history(cluster, kind)) {
    if (change.after && test(change.after)) return change.after;
  }
  return {};
}

Json past_check(const Scenario& s, const std::string& workload_name, const std::string& state) {
  const auto check = [&](const Json& workload) {
    return workload["status"]["admissionChecks"].find("name", s.id);
  };
  return check(first_seen(s, s.manager, kueue::kWorkloads, [&](const Json& workload) {
    return kube::name(workload) == workload_name && check(workload)["state"] == state;
  }));
}

std::string rejection(const Scenario& s, const Json& job) {
  EVENTUALLY(s.workload(job)["spec"]["active"] == false);
  return past_check(s, kube::name(s.workload(job)), "Rejected")["message"].str();
}

bool warned(const Cluster& cluster, const Json& object, std::string_view text) {
  return std::ranges::any_of(cluster.events(kube::name(object)), [&](const Json& event) {
    return event["type"] == "Warning" && contains(event["note"].str(), text);
  });
}

Json workload_for(const Json& owner) {
  Json reference = Json::object({{"apiVersion", owner["apiVersion"]}, {"kind", owner["kind"]}});
  reference.set("name", kube::name(owner)).set("uid", kube::uid(owner)).set("controller", true);
  return tiny_workload(lower(owner["kind"].str()) + "-" + kube::name(owner), kQueue)
      .set({"metadata", "ownerReferences"}, Json::array({reference}));
}

}  // namespace rayferry::scenarios
