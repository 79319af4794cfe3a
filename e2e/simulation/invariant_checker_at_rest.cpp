#include <fmt/core.h>

#include "adapter/pods.h"
#include "adapter/ray/resources.h"
#include "base/text.h"
#include "dispatcher/model/record.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operators.h"
#include "e2e/fakes/slices.h"
#include "e2e/fakes/workload.h"
#include "e2e/simulation/invariant_checker.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::simulation {
namespace {

// The object is a job or a Workload.
std::int64_t cpus(const Json& object) {
  const Json sets =
      object["kind"] == kueue::kWorkloads.kind ? object["spec"]["podSets"] : fakes::pod_sets(object);
  std::int64_t total = 0;
  for (const Json& pod_set : sets.items()) {
    const Json& cpu = pod_set["template"]["spec"]["containers"].item(0)["resources"]["requests"]["cpu"];
    total += pod_set["count"].integer() * parse_integer(cpu.str()).value_or(0);
  }
  return total;
}

// A worker that is the manager itself has another name than its cluster.
const std::string& cluster_of(const Worker& worker) {
  return worker.annotations[dispatcher::kManagerQueue] ? kManager : worker.name;
}

bool holds_quota(const Json& workload) {
  return fakes::is_reserved(workload) && !fakes::is_finished(workload);
}

// True if the worker has a ConfigMap of its own, with other data, in the place of the job's.
bool has_other_code(const World& world, const std::string& worker, const Json& job) {
  const kube::Key key{kube::ns(job), "code"};
  const Json own = world.cluster(worker).get(kube::kConfigMaps, key);
  return adapter::references(job).contains({kube::kConfigMaps.kind, key.name}) && own &&
         !world.layout.options.has_our_origin(own) &&
         own["data"] != world.manager().get(kube::kConfigMaps, key)["data"];
}

// True if the job's last eight attempts have all failed, or three have had a fault since it last ran.
bool has_failed_too_often(const Json& job) {
  std::vector<dispatcher::PastAttempt> past = dispatcher::past_attempts(job);
  // The rejection has an entry of its own, after the failures.
  if (!past.empty() && past.back().id == "rejected") past.pop_back();
  std::erase_if(past, [](const auto& one) {
    return one.termination.cause == dispatcher::TerminationCause::kUnschedulable;
  });
  const auto row =
      std::find_if(past.rbegin(), past.rend(), [](const auto& one) { return !one.termination.is_failure(); });
  return row - past.rbegin() >= 8 ||
         std::count_if(past.rbegin(), row, [](const auto& one) { return one.termination.is_fault(); }) >= 3;
}

bool could_take(const Worker& worker, const Json& job) {
  return may_use(job, worker.name) && cpus(job) <= parse_integer(worker.queue.cpu).value_or(0);
}

bool is_too_large_or_unwanted(const World& world, const Json& job) {
  return std::ranges::none_of(world.layout.workers,
                              [&](const Worker& worker) { return could_take(worker, job); });
}

bool is_refused_wherever_it_fits(const World& world, const Json& job) {
  return std::ranges::all_of(world.layout.workers, [&](const Worker& worker) {
    return !could_take(worker, job) ||
           (!worker.annotations[dispatcher::kManagerQueue] && has_other_code(world, worker.name, job));
  });
}

Json selected_cluster(const memory::Cluster& cluster, const Json& job) {
  return cluster.get(adapter::kRayClusters,
                     {kube::ns(job), job["spec"]["clusterSelector"]["ray.io/cluster"].str()});
}

}  // namespace

bool is_endless(const Json& job) { return kube::annotation(job, fakes::kRunFor).empty(); }

bool may_use(const Json& job, const std::string& worker) {
  const std::vector<std::string> wanted = split(kube::annotation(job, dispatcher::kClusters), ',');
  const auto selector = kube::Selector::parse(kube::annotation(job, dispatcher::kClusterSelector));
  return (wanted.empty() || std::ranges::count(wanted, worker) > 0) &&
         selector->matches(Json().set("name", worker));
}

std::string InvariantChecker::unmet_promise() const {
  for (const auto& [uid, job] : jobs_) {
    if (const std::string unmet = unmet_for(job); !unmet.empty()) {
      return fmt::format(fmt::runtime(unmet), kube::name(job.object));
    }
  }
  for (const memory::ApiServer* cluster : world_.clusters()) {
    for (const auto& [resource, collection] : cluster->collections()) {
      for (const auto& [key, revision] : collection.objects) {
        if (!is_copy(revision->object()) || is_needed(*cluster, revision->object())) continue;
        return fmt::format("promise 5: {} {} is left on {}", resource.kind, key.name, cluster->name());
      }
    }
  }
  return "";
}

// In the messages of this function and the next four, {} stands for the job's name.
std::string InvariantChecker::unmet_for(const Job& record) const {
  const Json job = current(kube::uid(record.object));
  if (!job) return "";
  if (fakes::ending(job)) {
    return holds_quota(world_.workload(job)) ? "promise 3: {} has ended, and holds quota" : "";
  }
  for (const auto& [uid, copy] : record.copies) {
    if (copy.result && !may_be_given_up(record, copy))
      return "promise 2: {} lacks its result from " + copy.cluster;
  }
  if (const Execution* execution = running(kube::uid(job))) return unmet_for_running(job, *execution);
  return fakes::selects_cluster(job) ? unmet_for_selector_job(job) : unmet_for_waiting(job);
}

std::string InvariantChecker::unmet_for_running(const Json& job, const Execution& execution) const {
  if (!is_endless(job)) return "{} still runs";
  const Json workload = world_.workload(job);
  // A job that was restored under a new UID runs on while it waits for the manager's quota.
  if (dispatcher::inherited_attempt(job) && !holds_quota(workload) &&
      cpus(job) > room_for(job, world_.layout.queue, ""))
    return "";
  if (!fakes::is_active(job)) return "{} runs, and the manager does not show it";
  if (fakes::is_evicted(workload)) return "promise 3: {} is evicted, and still runs";
  if (fakes::is_elastic(job)) {
    if (std::string unmet = unmet_for_size(job, execution); !unmet.empty()) return unmet;
  } else if (!fakes::is_admitted(workload)) {
    return "{} runs without being admitted on the manager";
  }
  for (const auto& [kind, name] : adapter::references(job)) {
    const kube::Resource& resource = kind == kube::kSecrets.kind ? kube::kSecrets : kube::kConfigMaps;
    const kube::Key key{kube::ns(job), name};
    const Json original = world_.manager().get(resource, key);
    const Json there = world_.cluster(execution.cluster).get(resource, key);
    if (original && !there) return "{} runs without its " + kind;
    if (original && is_copy(there) && there["data"] != original["data"]) return "{} runs with an old " + kind;
  }
  return "";
}

std::string InvariantChecker::unmet_for_size(const Json& job, const Execution& execution) const {
  const Json ours = world_.workload(job);
  std::vector<Json> theirs =
      fakes::live_slices(execution.job, world_.cluster(execution.cluster).list(kueue::kWorkloads));
  std::erase_if(theirs, std::not_fn(holds_quota));
  if (!holds_quota(ours) || theirs.size() != 1)
    return "promise 3: {} does not run under one slice on each side";
  const Json sized = world_.sized_object(execution.cluster, execution.job);
  const bool autoscales = fakes::ray_cluster_spec(job)["enableInTreeAutoscaling"].boolean();
  const std::int64_t wanted = fakes::count_of(autoscales ? sized : job);
  const std::int64_t charged = fakes::count_of(ours);
  const std::int64_t granted = fakes::count_of(theirs.front());
  if (charged > wanted || granted > charged)
    return "promise 3: {} holds quota for pods that it does not want";
  if (!autoscales && fakes::count_of(sized) > granted) return "{} has more pods than its worker has granted";
  if (charged < wanted && cpus(ours) + wanted - charged <= room_for(job, world_.layout.queue, ""))
    return "{} does not grow, though the manager has room";
  if (granted == charged) {
    if (!fakes::is_admitted(ours)) return "{} runs without being admitted on the manager";
    return !autoscales && fakes::count_of(sized) != granted ? "{} lacks the pods that it has quota for" : "";
  }
  const Worker& worker = *std::ranges::find(world_.layout.workers, execution.cluster, cluster_of);
  if (cpus(ours) <= room_for(job, worker.queue, execution.cluster))
    return "{} does not grow, though its worker has room";
  const Json& check = ours["status"]["admissionChecks"].find("name", kQueue);
  return contains(check["message"].str(), "wait for room")
             ? ""
             : "promise 7: {} waits to grow, and its check does not say so";
}

std::string InvariantChecker::unmet_for_waiting(const Json& job) const {
  const Json workload = world_.workload(job);
  const Json& check = workload["status"]["admissionChecks"].find("name", kQueue);
  if (fakes::is_active(job)) return "promise 3: {} runs nowhere, and shows as active";
  if (!workload || fakes::is_finished(workload)) return "{} has neither a result nor a Workload";
  if (!holds_quota(workload)) {
    if (workload["spec"]["active"].boolean(true)) {
      return cpus(job) <= room_for(job, world_.layout.queue, "") ? "{} is not given the manager's free quota"
                                                                 : "";
    }
    const bool may_be_rejected = world_.layout.options.max_wait > 0s ||
                                 workload["spec"]["maximumExecutionTimeSeconds"] || has_failed_too_often(job);
    if (!kube::annotation(workload, dispatcher::kHeld).empty())
      return is_refused_wherever_it_fits(world_, job) ? "" : "{} is held without cause";
    return may_be_rejected ? "" : "{} is rejected without cause";
  }
  if (fakes::is_evicted(workload) || check["state"].str() != "Pending") {
    return "promise 3: {} runs nowhere, and holds quota";
  }
  if (is_too_large_or_unwanted(world_, job)) return "promise 3: no worker could take {}, and it holds quota";
  for (const Worker& worker : world_.layout.workers) {
    if (worker.annotations[dispatcher::kCordoned] || !may_use(job, worker.name)) continue;
    if (!worker.annotations[dispatcher::kManagerQueue] && has_other_code(world_, worker.name, job)) continue;
    if (cpus(job) <= room_for(job, worker.queue, cluster_of(worker))) {
      return "{} waits, though there is room on " + worker.name;
    }
  }
  return check["message"].str().empty() ? "promise 7: {} waits, and its check does not say why" : "";
}

// This applies to a RayJob whose `clusterSelector` names an existing RayCluster.
std::string InvariantChecker::unmet_for_selector_job(const Json& job) const {
  for (const memory::ApiServer* cluster : world_.clusters()) {
    if (cluster->name() == kManager) continue;
    if (fakes::is_active(selected_cluster(*cluster, job)) && !has_other_code(world_, cluster->name(), job))
      return "{} does not run, though its RayCluster does";
    // KubeRay waits for a RayCluster that has gone.
    if (job_uid(cluster->get(adapter::kRayJobs, kube::key(job))) == kube::uid(job)) return "";
  }
  if (fakes::is_active(job)) return "{} has no copy, and shows as active";
  const bool says_why = !kube::annotation(job, dispatcher::kWaitsFor).empty();
  return says_why ? "" : "promise 7: {} waits, and does not say why";
}

bool InvariantChecker::is_needed(const memory::Cluster& cluster, const Json& copy) const {
  const std::string& kind = copy["kind"].str();
  if (kind == kube::kConfigMaps.kind || kind == kube::kSecrets.kind) {
    return std::ranges::any_of(world_.layout.kinds, [&](const kube::Resource& resource) {
      return std::ranges::any_of(cluster.list(resource), [&](const Json& job) {
        return is_copy(job) && !fakes::ending(job) &&
               adapter::references(job).contains({kind, kube::name(copy)});
      });
    });
  }
  // Until a restored job has quota, its Workload copy still names the job's old UID.
  const auto runs_under_it = [&](const Execution& run) {
    return !run.stopped && kube::controller(copy)["uid"] == kube::uid(run.job) &&
           dispatcher::inherited_attempt(current(job_uid(run.job)));
  };
  if (std::ranges::any_of(world_.executions, runs_under_it)) return true;
  const Json job = current(job_uid(copy));
  if (!job || kube::deleting(copy)) return false;
  if (fakes::ending(job)) {
    const bool kept_for_long =
        world_.layout.options.keep_finished > 1h && kube::annotation(job, dispatcher::kKeepFinished).empty();
    return kept_for_long && fakes::ending(copy) && !kube::has_finalizer(copy, dispatcher::kResultFinalizer) &&
           kind != kueue::kWorkloads.kind;
  }
  const Execution* execution = running(kube::uid(job));
  if (kind != kueue::kWorkloads.kind) {
    return execution != nullptr ? kube::uid(execution->job) == kube::uid(copy) : fakes::selects_cluster(job);
  }
  return execution != nullptr ? kube::uid(execution->job) == kube::controller(copy)["uid"].str()
                              : holds_quota(world_.workload(job));
}

Json InvariantChecker::current(const std::string& job_uid) const {
  const auto known = jobs_.find(job_uid);
  if (known == jobs_.end()) return {};
  const Json& submitted = known->second.object;
  const Json job = world_.manager().get(world_.resource_of(submitted), kube::key(submitted));
  return kube::uid(job) == job_uid ? job : Json();
}

const Execution* InvariantChecker::running(const std::string& uid) const {
  for (const Execution& execution : world_.executions) {
    if (!execution.stopped && job_uid(execution.job) == uid) return &execution;
  }
  return nullptr;
}

std::int64_t InvariantChecker::room_for(const Json& job, const fakes::QueueSpec& queue,
                                        const std::string& cluster) const {
  std::int64_t room = parse_integer(queue.cpu).value_or(0);
  for (const auto& [uid, record] : jobs_) {
    const Json other = current(uid);
    if (!other || uid == kube::uid(job)) continue;
    if (const Execution* execution = running(uid); cluster.empty()) {
      if (const Json workload = world_.workload(other); holds_quota(workload)) room -= cpus(workload);
    } else if (execution != nullptr && execution->cluster == cluster && is_endless(other)) {
      room -= cpus(fakes::is_elastic(other) ? world_.workload(execution->job, cluster) : other);
    }
  }
  return room;
}

}  // namespace rayferry::simulation
