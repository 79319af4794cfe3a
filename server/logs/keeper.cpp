#include "server/logs/keeper.h"

#include "adapter/ray/dashboard.h"
#include "adapter/ray/job.h"
#include "base/log.h"
#include "base/url.h"
#include "dispatcher/model/record.h"
#include "dispatcher/model/retention.h"
#include "server/logs/search.h"

namespace rayferry::server {
namespace {

// These limits apply to each worker. Jobs that are ending get more, since their Ray cluster is about to go.
constexpr std::size_t kMaxRoutineReads = 3;
constexpr std::size_t kMaxReads = 8;
// This limit applies to the tails of all running jobs together.
constexpr std::size_t kMaxHeldBytes = 64 << 20;
constexpr std::int64_t kMaxPodLines = 5000;
constexpr int kMaxSaves = 10;
// No answer comes once the worker's client has been replaced, so each request has a timer too.
constexpr Duration kMaxTailRequestTime = 1min;

Json identity_of(const Json& copy) {
  Json identity;
  for (const char* field : {"namespace", "name", "uid", "creationTimestamp"})
    identity.set({"metadata", field}, copy["metadata"][field]);
  return identity.set("kind", copy["kind"])
      .set({"metadata", "annotations", kueue::kPrebuiltWorkload}, kueue::prebuilt_workload(copy))
      .set({"status", "rayClusterName"}, adapter::own_ray_cluster(copy));
}

// The result is unset unless the copy's program has started, and its log would otherwise be lost.
std::optional<adapter::LogSource> source_to_keep(const adapter::Kind& kind, const Json& job, const Json& copy,
                                                 const dispatcher::Options& options) {
  const auto source = adapter::log_source(kind, copy);
  const bool wanted = source && source->goes_with_cluster && source->started() &&
                      adapter::was_submitted(copy) && !kube::deleting(copy) && keep_time(job, options) > 0s;
  return wanted ? std::optional(*source) : std::nullopt;
}

}  // namespace

void TailKeeper::notice(const dispatcher::Observed& observed) {
  if (observed.kind == nullptr || observed.kind->resource != adapter::kRayJobs) return;
  const adapter::Kind& kind = *observed.kind;
  const kube::Key& key = observed.ref.key;
  const auto known = jobs_.find(key);
  // After the result has been mirrored, the only work left is to finish saving a tail that is being read.
  if (kind.is_over(observed.job) && (known == jobs_.end() || known->second.stage == Stage::kOver)) return;

  const dispatcher::Copy* copy = current_copy(observed.job, observed.copies);
  if (copy == nullptr) {
    const auto attempt = dispatcher::attempt_of(observed.job);
    const bool unseen = attempt && !observed.cluster(attempt->cluster)->has_synced(kind.name());
    if (!unseen || kind.is_over(observed.job)) forget(key);
    return;
  }
  const auto source = source_to_keep(kind, observed.job, copy->object, options_);
  if (!source || (known != jobs_.end() && known->second.source.run != source->run)) forget(key);
  if (!source) return;

  const auto [entry, is_new] =
      jobs_.try_emplace(key, Job{key, copy->cluster->name, identity_of(copy->object), *source});
  Job& job = entry->second;
  const Stage stage = kind.is_over(copy->object)      ? Stage::kOver
                      : kind.is_decided(copy->object) ? Stage::kDecided
                                                      : Stage::kRunning;
  if (!is_new && stage <= job.stage) return;
  job.stage = stage;
  job.succeeded = adapter::program_succeeded(copy->object);
  // A read that is under way is not restarted, because the Ray cluster may be deleted at any moment.
  if (job.activity == Activity::kReading) return;
  enqueue(job);
  start_reads(job.worker);
}

void TailKeeper::enqueue(Job& job) {
  job.timer = {};
  job.activity = Activity::kQueued;
  std::deque<kube::Key>& queue = queue_of(job.worker).queue;
  job.stage == Stage::kRunning ? queue.push_back(job.key) : queue.push_front(job.key);
}

void TailKeeper::start_reads(const std::string& worker) {
  for (WorkerQueue& jobs = queue_of(worker); !jobs.queue.empty(); jobs.queue.pop_front()) {
    const auto found = jobs_.find(jobs.queue.front());
    if (found == jobs_.end()) continue;
    Job& job = found->second;
    if (job.activity != Activity::kQueued || job.worker != worker) continue;
    if (jobs.reading.size() >= (job.stage == Stage::kRunning ? kMaxRoutineReads : kMaxReads)) return;
    jobs.reading.insert(job.key);
    read(job);
  }
}

void TailKeeper::read(Job& job) {
  job.activity = Activity::kReading;
  job.stage_of_read = job.stage;
  job.incoming = {.run = job.source.run, .early = job.stage == Stage::kRunning};
  kube::Api* api = hooks_.leading() ? hooks_.api_of(job.worker) : nullptr;
  job.timer = clock_.after(api == nullptr ? 0s : kMaxTailRequestTime, [this, &job] { end_read(job, false); });
  if (api == nullptr) return;
  const auto fail = [this, &job](const std::string& why) {
    log::debug("could not read the log", {{"job", job.key.str()}, {"cluster", job.worker}, {"reason", why}});
    end_read(job, false);
  };
  const auto on_failure = [fail](const kube::Reply& reply) { fail(reply.error); };
  if (!job.source.dashboard.empty()) {
    const auto on_found = [this, &job, api](const Dashboard& found) {
      read_dashboard(job, *api, found.token);
    };
    job.request =
        find_dashboard(*api, job.worker, {job.key.ns, job.source.ray_cluster}, {on_found, fail, on_failure});
    return;
  }
  const auto on_found = [this, &job, api, fail](const std::vector<Json>& pods) {
    const Json pod = pod_to_read(pods, job.copy);
    pod ? read_pod(job, *api, pod) : fail("no pod has started");
  };
  job.request = list_pods(*api, job.copy, job.source.pod_labels, {on_found, on_failure});
}

// This is a stream, so that a dashboard that hangs takes none of the request slots that dispatching needs.
void TailKeeper::read_dashboard(Job& job, kube::Api& api, const http::Headers& token) {
  kube::Request request = kube::get_path(percent_decode(job.source.dashboard));
  request.headers = token;
  request.timeout = kWorkerTimeout;
  const auto answer = std::make_shared<adapter::DashboardAnswer>();
  const auto on_data = [this, &job, answer](std::string_view piece) {
    const Result<std::string> text = answer->feed(piece);
    text ? job.incoming.append(*text) : end_read(job, false);
  };
  const auto on_end = [this, &job, answer](const http::Response& response) {
    const Result<std::string> text = answer->finish();
    if (text) job.incoming.append(*text);
    end_read(job, response.status / 100 == 2 && text);
  };
  job.request = api.stream(request, {nullptr, on_data, on_end});
}

void TailKeeper::read_pod(Job& job, kube::Api& api, const Json& pod) {
  kube::Request request = log_request(kube::key(pod), container_to_read(pod, job.source));
  request.query.emplace_back("tailLines", std::to_string(kMaxPodLines));
  request.timeout = kWorkerTimeout;
  const auto on_data = [&job](std::string_view piece) { job.incoming.append(piece); };
  const auto on_end = [this, &job](const http::Response& response) {
    // The last line may lack its newline.
    if (std::ranges::count(job.incoming.text, '\n') + 1 >= kMaxPodLines) job.incoming.cut = true;
    end_read(job, response.status / 100 == 2);
  };
  job.request = api.stream(request, {nullptr, on_data, on_end});
}

void TailKeeper::end_read(Job& job, bool succeeded) {
  const std::string worker = job.worker;
  job.request = {};
  job.activity = Activity::kResting;
  queue_of(worker).reading.erase(job.key);
  LogTail tail = std::exchange(job.incoming, {});
  const Duration pause = pause_between_reads(job.reads++, tail.size);
  if (succeeded) hold(job, std::move(tail));

  if (!hooks_.leading()) {
    forget(job.key);
  } else if (job.stage_of_read != job.stage) {
    enqueue(job);
  } else if (job.stage == Stage::kOver) {
    save(job);
  } else {
    job.timer = clock_.after(jittered(pause, clock_), [this, &job] {
      enqueue(job);
      start_reads(job.worker);
    });
  }
  start_reads(worker);
}

void TailKeeper::hold(Job& job, LogTail tail) {
  const bool ending = !tail.early;
  std::string packed = pack_tail(std::move(tail));
  const std::size_t held = held_bytes_ - job.packed.size() + packed.size();
  if (held > kMaxHeldBytes && !ending) return;
  held_bytes_ = held;
  job.packed = std::move(packed);
}

void TailKeeper::save(Job& job) {
  if (job.packed.empty() || !hooks_.leading() || job.saves == kMaxSaves) return forget(job.key);
  job.activity = Activity::kSaving;
  job.request = {};
  const auto again = [this, &job] { save(job); };
  const Duration pause = backoff(job.saves++, 1s, 1min);
  job.timer = clock_.after(kMaxTailRequestTime, again);
  kube::Api* api = hooks_.api_of(job.worker);
  if (api == nullptr) return;
  const auto done = [this, &job, api, again, pause](const kube::Reply& reply) {
    if (reply.ok()) {
      queue_of(job.worker).budget.charge(*api, tail_cost(job.packed));
    } else if (!reply.absent() && !reply.conflict()) {
      // A refusal may quote the log, so only its status code is logged.
      log::warn("could not save the log",
                {{"job", job.key.str()}, {"cluster", job.worker}, {"status", std::to_string(reply.code)}});
      job.timer = clock_.after(pause, again);
      if (!reply.refused()) return;
    }
    forget(job.key);
  };
  job.request = api->send(save_tail(job.copy, job.packed, job.succeeded), done);
}

void TailKeeper::forget(const kube::Key& key) {
  const auto entry = jobs_.extract(key);
  if (!entry) return;
  const Job& job = entry.mapped();
  held_bytes_ -= job.packed.size();
  if (queue_of(job.worker).reading.erase(job.key) > 0) start_reads(job.worker);
}

}  // namespace rayferry::server
