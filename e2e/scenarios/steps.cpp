#include "e2e/scenarios/steps.h"

#include <algorithm>

namespace rayferry::scenarios::steps {

Setup ranked(Setup setup) {
  setup.run.placement.clear();
  return setup;
}

Json wish(const std::string& key, const std::string& value) {
  return Json().set("rayferry.io/" + key, value);
}

void annotate(const Scenario& s, const Json& object, const std::string& key, const Json& value) {
  s.manager.patch(s.manager.resource_of(object), kube::name(object),
                  Json().set({"metadata", "annotations", "rayferry.io/" + key}, value));
}

Json entry(const Scenario& s, const std::string& worker) {
  return s.manager.get(kube::kMultiKueueClusters, worker);
}

void set_queue(const Scenario& s, const Cluster& worker, standin::QueueSpec spec) {
  spec.name = spec.flavor = s.id;
  worker.edit(kube::kClusterQueues, s.id,
              [&](Json& queue) { queue.set("spec", standin::cluster_queue(spec)["spec"]); });
}

Json occupy(const Scenario& s, const Cluster& worker, const std::string& cpu) {
  const Json job = worker.create(s.local_job({.name = "own-" + worker.name(), .queue = kQueue, .cpu = cpu}));
  EVENTUALLY(worker.get(kube::kClusterQueues, s.id)["status"]["admittedWorkloads"].integer() > 0);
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

bool succeeded(const Scenario& s, const Json& job) {
  return state(s.manager, job) == "Complete" &&
         kube::condition(s.workload(job), "Finished")["reason"] == "Succeeded";
}

bool is_clean(const Cluster& worker) {
  return worker.list(kube::kWorkloads).empty() && worker.list(kube::kRayJobs).empty();
}

int offers(const Scenario& s, const Cluster& worker, const Json& job) {
  return static_cast<int>(
      std::ranges::count_if(s.history(worker, kube::kWorkloads), [&](const Change& change) {
        return !change.before && kube::annotation(change.after, "rayferry.io/job-uid") == kube::uid(job);
      }));
}

std::vector<std::string> writes(Scenario& s, const Cluster& relayed) {
  std::vector<std::string> found;
  for (const auto& [request, fault, status] : s.relay(relayed).seen()) {
    if (request.method != "GET" && contains(request.target, "/namespaces/" + s.id))
      found.push_back(request.method + " " + request.target);
  }
  return found;
}

}  // namespace rayferry::scenarios::steps
