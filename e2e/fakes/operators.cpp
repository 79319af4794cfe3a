#include "e2e/fakes/operators.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "adapter/ray/resources.h"
#include "base/text.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/operate.h"
#include "e2e/fakes/script.h"
#include "e2e/fakes/slices.h"

namespace rayferry::fakes {
namespace {

// The pod carries what Kueue puts on the pods of every kind.
Json pod_of(const Json& job, int number) {
  Json pod = object(kube::kPods, {kube::ns(job), kube::name(job) + "-pod-" + std::to_string(number)});
  pod.set({"metadata", "labels", "kueue.x-k8s.io/podset"}, "main")
      .set({"metadata", "annotations", "kueue.x-k8s.io/workload"}, workload_key(job).name)
      .set("spec", R"({"containers": [{"name": "main", "image": "none"}]})"_json);
  if (!is_elastic(job)) return pod;
  return pod.set({"metadata", "annotations", kSliceName},
                 kube::annotation(pod_sets(job).item(0)["template"], kSliceName));
}

// Returns the status of the job's pod, or null if nothing keeps that from starting.
Json pending_status(const Json& job) {
  const auto applies = [&](const char* annotation) {
    return std::ranges::count(split(kube::annotation(job, annotation), ','),
                              kube::annotation(job, "rayferry.io/cluster")) > 0;
  };
  if (applies(kNoNodesOn)) {
    return R"({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False",
               "reason": "Unschedulable", "message": "0/2 nodes are available: 2 Insufficient cpu."}]})"_json;
  }
  if (!applies(kNoImageOn)) return {};
  return R"({"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting":
             {"reason": "ImagePullBackOff", "message": "Back-off pulling image \"none\""}}}]})"_json;
}

Json pending_pod_of(const Json& job, int number) {
  Json pod = pod_of(job, number);
  pod.edit({"metadata", "labels"})
      .set("kueue.x-k8s.io/podset", pod_sets(job).item(0)["name"])
      .set(job["kind"] == kJobSets.kind ? "jobset.sigs.k8s.io/jobset-name" : "batch.kubernetes.io/job-name",
           kube::name(job))
      .set("ray.io/cluster", job["status"]["rayClusterName"].str());
  return pod;
}

Operation operate(const Json& job, const Program& program, const View& view) {
  // The TTL of a Job is the business of another controller, which does not look at managedBy.
  const bool is_finished_job = job["kind"].str() == kube::kBatchJobs.kind && ending(job);
  if (!job || (job["spec"]["managedBy"].str() == kMultiKueue && !is_finished_job)) return {};
  const bool paused = kube::annotation(job, kPaused) == "true" && !parent_reference(job);
  if (paused && !kube::deleting(job)) return {program.started};
  const std::string& kind = job["kind"].str();
  if (kind == adapter::kRayJobs.kind) return operate_ray_job(job, program, view);
  if (kind == adapter::kRayClusters.kind) return operate_ray_cluster(job, program, view.now);
  if (kind == adapter::kRayServices.kind) return operate_ray_service(job, program, view);
  return operate_batch(job, program, view.now);
}

}  // namespace

NextAction after_ttl(const Json& job, const Json& end, NextAction step, WallTime now) {
  const std::chrono::seconds ttl(job["spec"]["ttlSecondsAfterFinished"].integer());
  const Duration left = parse_time(end.str()).value_or(now) + ttl - now;
  return left > 0s ? left : step;
}

struct Operators::State {
  struct Run {
    Json job;  // This is the job as it was at the start.
    Instant since;
    std::optional<Exit> exit;
    std::optional<Handle> real;  // This is set if the Runner runs the program.
    Instant exited;
    Json pod;  // This is null unless the program ignores SIGTERM.
  };

  State(kube::Api& api, OperatorOptions chosen)
      : api(api),
        clock(api.clock()),
        options(std::move(chosen)),
        loop(api, [this](const Task& task, const View& view) { return reconcile(task, view); }) {
    for (const kube::Resource& kind : options.kinds) loop.watch(kind);
    loop.watch(kube::kSecrets);
  }

  NextAction reconcile(const Task& task, const View& view) {
    if (task.kind == kube::kSecrets.kind) return {};
    Json job = view.get(task.kind, task.key);
    if (parent_reference(job)) return operate(job, {}, view).step;
    if (keep_pod_pending(task, job)) job.set({"metadata", "annotations", kHold}, "Initializing");
    if (runs.contains(task) && kube::uid(runs.at(task).job) != kube::uid(job)) forget(task);
    if (!runs.contains(task)) {
      const Operation operation = operate(job, {}, view);
      if (operation.event && warned.insert(kube::uid(job)).second)
        send(kube::create(kube::kEvents, operation.event));
      if (!operation.run) return operation.step;
      start(task, job);
    }
    Run& run = runs.at(task);
    std::optional<Duration> left = play(run, job);
    const Duration to_finish = run.exit ? run.exited + duration_in(job, kFinishFor) - clock.now() : 0s;
    if (to_finish > 0s) left = to_finish;
    Operation operation = operate(job, {true, run.exit, to_finish > 0s || held_at(job, "Finishing")}, view);
    if (!operation.run) {
      forget(task);
    } else if (left) {
      operation.step.again = std::min(*left, operation.step.again.value_or(*left));
    }
    return operation.step;
  }

  // Returns whether the job is one that cannot start here.
  bool keep_pod_pending(const Task& task, const Json& job) {
    const Json status = pending_status(job);
    const bool has_pod = status && is_active(job) && !is_suspended(job) && !kube::deleting(job);
    if (!has_pod) {
      if (const auto pod = pending_pods.extract(task))
        send({.verb = kube::Verb::kDelete, .resource = kube::kPods, .key = pod.mapped()});
    } else if (!pending_pods.contains(task)) {
      const Json pod = pending_pod_of(job, ++pods);
      pending_pods[task] = kube::key(pod);
      pending.push_back(api.send(kube::create(kube::kPods, pod), [this, status](const kube::Reply& reply) {
        if (reply.ok())
          send(kube::update_status(kube::kPods, reply.body, Json(reply.body).set("status", status)));
      }));
    }
    return static_cast<bool>(status);
  }

  void start(const Task& task, const Json& job) {
    Run& run = runs[task] = {job, clock.now()};
    if (options.on_start) options.on_start(job);
    if (duration_in(job, kGrace) > 0s) send(kube::create(kube::kPods, run.pod = pod_of(job, ++pods)));
    if (options.runner == nullptr || task.kind != adapter::kRayJobs.kind) return;
    run.real = options.runner->run(job, [this, task](Exit exit) {
      end(runs.at(task), std::move(exit));
      loop.wake(task);
    });
  }

  // Ends the program if its script says so, or returns how long it still has.
  std::optional<Duration> play(Run& run, const Json& job) {
    const std::string& kind = job["kind"].str();
    if (run.exit || run.real || kind == adapter::kRayClusters.kind || kind == adapter::kRayServices.kind)
      return {};
    const Script script = script_of(job, options.default_run_time);
    if (!script.run_time) return {};
    const Duration left = run.since + *script.run_time - clock.now();
    if (left > 0s) return left;
    end(run, script.exit);
    return {};
  }

  void end(Run& run, Exit exit) {
    if (run.exit) return;
    run.exit = std::move(exit);
    run.exited = clock.now();
    if (options.on_stop) options.on_stop(run.job);
    if (run.pod) send({.verb = kube::Verb::kDelete, .resource = kube::kPods, .key = kube::key(run.pod)});
  }

  void forget(const Task& task) {
    const auto run = std::make_shared<Run>(std::move(runs.extract(task).mapped()));
    const auto stop = [this, run] { end(*run, {Outcome::kStopped}); };
    if (!run->pod || run->exit) return stop();
    pending.push_back(clock.after(duration_in(run->job, kGrace), stop));
  }

  void send(kube::Request request) {
    pending.push_back(api.send(std::move(request), [](const kube::Reply&) {}));
  }

  kube::Api& api;
  Clock& clock;
  OperatorOptions options;
  std::map<Task, Run> runs;
  std::map<Task, kube::Key> pending_pods;
  std::set<std::string> warned;  // These are the UIDs of jobs that have had their Event.
  int pods = 0;
  std::list<Handle> pending;
  Loop loop;
};

Operators::Operators(kube::Api& api, OperatorOptions options)
    : state_(std::make_unique<State>(api, std::move(options))) {}
Operators::~Operators() = default;

}  // namespace rayferry::fakes
