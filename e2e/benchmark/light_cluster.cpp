#include "e2e/benchmark/light_cluster.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/benchmark/work.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/workload.h"
#include "kueue/names.h"

namespace rayferry::benchmark {
namespace {

using adapter::kRayJobs;
using kube::Verb;
using kueue::kWorkloads;

constexpr std::string_view kWorkloadPrefix = "rayjob-";
const kube::Condition kAdmitted{"Admitted", true, "Admitted", "The workload is admitted"};
const kube::Condition kFinished{"Finished", true, "Succeeded", "Job finished successfully."};

std::string workload_name(const std::string& job) { return std::string(kWorkloadPrefix) + job; }
std::string cpus(std::size_t jobs) { return std::to_string(jobs * kCpusPerJob); }
std::string gibs(std::size_t jobs) { return std::to_string(jobs * kGibPerJob) + "Gi"; }

Json field_set(const Json& value) {
  Json fields = Json::object();
  for (const auto& [key, member] : value.members()) fields.set("f:" + key, field_set(member));
  for (const Json& item : value.items()) {
    const char* key = item["type"] ? "type" : "name";
    if (item[key]) fields.set("k:" + Json().set(key, item[key]).dump(), field_set(item));
  }
  return fields;
}

// A real server lists every field under its writer, and a client pays for reading that. The list is made
// once for each kind of object and number of conditions, so it has the right size and not the right content.
const Json& managed_fields(const Json& object) {
  static std::map<std::tuple<std::string, bool, std::size_t>, Json> known;
  Json& entries = known[{object["kind"].str(), object["status"].is_object(),
                         object["status"]["conditions"].items().size()}];
  if (entries) return entries;
  for (const char* part : {"metadata", "spec", "status"}) {
    Json entry = R"({"fieldsType": "FieldsV1", "manager": "kueue", "operation": "Update",
                     "time": "2026-01-01T00:00:00Z"})"_json;
    entry.set("apiVersion", object["apiVersion"]);
    entries.push(entry.set("fieldsV1", field_set(Json().set(part, object[part]))));
  }
  return entries;
}

Json adopted(Json workload, const Json& job) {
  return fakes::controlled_by(std::move(workload), job)
      .set({"metadata", "labels", fakes::kJobUidLabel}, kube::uid(job));
}

}  // namespace

std::string job_name(const Json& object) {
  return kube::name(object).substr(object["kind"].str() == kWorkloads.kind ? kWorkloadPrefix.size() : 0);
}

LightCluster::LightCluster(Clock& clock, const std::string& name, int slots, std::vector<std::string> checks)
    : server_(clock, {.name = name, .history = checks.empty() ? 100U : 10'000U}) {
  const auto active = [&](Json queue) { return with(std::move(queue), {"Active", true, "Ready"}); };
  server_.put(kueue::kResourceFlavors, fakes::resource_flavor("default"));
  server_.put(kueue::kClusterQueues,
              active(fakes::cluster_queue(
                  {.name = kQueue, .cpu = cpus(slots), .memory = gibs(slots), .checks = std::move(checks)})));
  server_.put(kueue::kLocalQueues, active(fakes::local_queue({"default", kQueue}, kQueue)));

  admission_ = server_.admit([](memory::Change& change) {
    if (change.after) change.after.set({"metadata", "managedFields"}, managed_fields(change.after));
    return std::nullopt;
  });
  observer_ = server_.observe([this](const memory::Change& change) {
    if (change.writer != "rayferry") return;
    changes_.push_back(change);
    if (changes_.size() > 1) return;
    next_turn_ = server_.clock().after(0s, [this] {
      for (const memory::Change& next : std::exchange(changes_, {})) react(next);
    });
  });
}

Json LightCluster::get(const kube::Resource& resource, const std::string& name) const {
  return server_.get(resource, {"default", name});
}

Json LightCluster::write(Verb verb, const kube::Resource& resource, const Json& object,
                         std::string subresource) {
  kube::Reply reply = server_.perform(
      {verb, resource, kube::key(object), std::move(subresource), verb == Verb::kDelete ? Json() : object});
  if (!reply.ok()) throw std::runtime_error(server_.name() + ": " + reply.error);
  return std::move(reply.body);
}

void LightCluster::change_status(const kube::Resource& resource, const std::string& name,
                                 const std::function<Json(Json)>& change) {
  if (const Json object = get(resource, name)) write(Verb::kReplace, resource, change(object), "status");
}

Json LightCluster::with(Json workload, const kube::Condition& condition) const {
  return kube::with_condition(std::move(workload), condition, server_.clock().wall());
}

Json LightCluster::reserved(Json workload) const {
  static const Json kAdmission = R"({"clusterQueue": "fleet", "podSetAssignments": [
    {"name": "head", "count": 1, "flavors": {"cpu": "default", "memory": "default"},
     "resourceUsage": {"cpu": "1", "memory": "2Gi"}},
    {"name": "workers", "count": 2, "flavors": {"cpu": "default", "memory": "default"},
     "resourceUsage": {"cpu": "2", "memory": "4Gi"}}]})"_json;
  workload.set({"status", "admission"}, kAdmission);
  return with(std::move(workload),
              {"QuotaReserved", true, "QuotaReserved", "Quota reserved in ClusterQueue fleet"});
}

void LightCluster::start(const std::string& job) {
  if (const Json stopped = get(kRayJobs, job))
    write(Verb::kReplace, kRayJobs, fakes::with_suspend(stopped, false));
}

void LightCluster::publish(std::size_t reserving, std::size_t pending) {
  if (std::exchange(unpublished_, std::pair(reserving, pending))) return;
  publication_ = server_.clock().after(1s, [this] {
    const auto [held, waiting] = std::exchange(unpublished_, std::nullopt).value();
    const auto total = [](const char* name, const std::string& amount) {
      return Json::object({{"borrowed", "0"}, {"name", name}, {"total", amount}});
    };
    const Json totals = Json::array({total("cpu", cpus(held)), total("memory", gibs(held))});
    const Json usage = Json::array({Json::object({{"name", "default"}, {"resources", totals}})});
    Json queue = server_.get(kueue::kClusterQueues, {"", kQueue});
    queue.edit("status")
        .set("admittedWorkloads", static_cast<int>(held))
        .set("reservingWorkloads", static_cast<int>(held))
        .set("pendingWorkloads", static_cast<int>(waiting))
        .set("flavorsReservation", usage)
        .set("flavorsUsage", usage);
    write(Verb::kReplace, kueue::kClusterQueues, queue, "status");
  });
}

LightManager::LightManager(Clock& clock, int slots) : LightCluster(clock, "manager", slots, {kQueue}) {}

void LightManager::submit(Json job) {
  static const Json kPodSets = fakes::pod_sets(job);
  job = write(Verb::kCreate, kRayJobs, fakes::with_suspend(std::move(job), true));
  Json workload = adopted(fakes::object(kWorkloads, {"default", workload_name(kube::name(job))}), job);
  workload.edit("spec")
      .set("active", true)
      .set("podSets", kPodSets)
      .set("priority", 0)
      .set("queueName", kQueue);
  workload =
      reserved(write(Verb::kCreate, kWorkloads, kube::with_finalizer(workload, fakes::kInUseFinalizer)));
  if (job["spec"]["managedBy"]) {
    const std::string now = format_time(server().clock().wall());
    workload.edit({"status", "admissionChecks"})
        .push(Json::object(
            {{"lastTransitionTime", now}, {"message", ""}, {"name", kQueue}, {"state", "Pending"}}));
  } else {
    workload = with(workload, kAdmitted);
  }
  write(Verb::kReplace, kWorkloads, workload, "status");
  publish(++reserving_, 0);
}

void LightManager::remove(const std::string& job) {
  const Json workload = get(kWorkloads, workload_name(job));
  write(Verb::kReplace, kWorkloads, kube::without_finalizer(workload, fakes::kInUseFinalizer));
  write(Verb::kDelete, kRayJobs, get(kRayJobs, job));
  write(Verb::kDelete, kWorkloads, workload);
  if (!fakes::is_finished(workload)) publish(--reserving_, 0);
}

void LightManager::react(const memory::Change& change) {
  if (change.resource != kWorkloads && change.resource != kRayJobs) return;
  const std::string job = job_name(change.after);
  const Json workload = get(kWorkloads, workload_name(job));
  if (!workload || fakes::is_finished(workload)) return;
  if (state_of(change.after) == "Complete") {
    const Json finished = write(Verb::kReplace, kWorkloads, with(workload, kFinished), "status");
    write(Verb::kReplace, kWorkloads, kube::without_finalizer(finished, fakes::kInUseFinalizer));
    publish(--reserving_, 0);
  } else if (!fakes::is_admitted(workload) &&
             workload["status"]["admissionChecks"].item(0)["state"].str() == "Ready") {
    write(Verb::kReplace, kWorkloads, with(workload, kAdmitted), "status");
    start(job);
  }
}

LightWorker::LightWorker(Clock& clock, const std::string& name, int slots)
    : LightCluster(clock, name, slots, {}), slots_(slots) {}

void LightWorker::react(const memory::Change& change) {
  if (change.resource == kRayJobs && !change.before) run(change.after);
  if (change.resource != kWorkloads) return;
  if (!change.after) release(kube::name(change.before));
  if (change.before) return;
  pending_.push_back(kube::name(change.after));
  schedule();
  if (pending_.empty()) return;
  change_status(kWorkloads, pending_.back(), [&](Json workload) {
    return with(std::move(workload),
                {"QuotaReserved", false, "Pending", "insufficient unused quota for cpu"});
  });
}

void LightWorker::run(const Json& job) {
  const Json workload = get(kWorkloads, fakes::prebuilt_workload(job));
  if (!fakes::is_admitted(workload)) return;
  write(Verb::kReplace, kWorkloads, adopted(workload, job));
  start(kube::name(job));
  change_status(kRayJobs, kube::name(job), [&](Json started) {
    return started.set("status", running_status(kube::name(job), server().clock().wall()));
  });
}

void LightWorker::complete(const std::string& job) {
  change_status(kRayJobs, job, [&](Json running) {
    return running.set("status", complete_status(running["status"], server().clock().wall()));
  });
  change_status(kWorkloads, workload_name(job),
                [&](Json workload) { return with(std::move(workload), kFinished); });
  release(workload_name(job));
}

void LightWorker::release(const std::string& workload) {
  if (admitted_.erase(workload) + std::erase(pending_, workload) > 0) schedule();
}

void LightWorker::schedule() {
  for (; !pending_.empty() && admitted_.size() < slots_; pending_.pop_front()) {
    admitted_.insert(pending_.front());
    change_status(kWorkloads, pending_.front(),
                  [&](Json workload) { return with(reserved(std::move(workload)), kAdmitted); });
  }
  publish(admitted_.size(), pending_.size());
}

}  // namespace rayferry::benchmark
