#include "dispatcher/controller/controller.h"

#include "base/log.h"
#include "dispatcher/controller/backlog.h"
#include "dispatcher/controller/executor.h"
#include "dispatcher/controller/kept_copies.h"
#include "dispatcher/controller/read_ahead.h"
#include "dispatcher/controller/work_queue.h"
#include "dispatcher/model/record.h"
#include "dispatcher/reconcile/decide.h"
#include "kube/client/election.h"
#include "kube/client/events.h"

namespace rayferry::dispatcher {
namespace {

// After this many decisions, replies and watch events get their turn.
constexpr int kDecisionsInARow = 32;
// With this many requests to the manager under way, new jobs wait, so that running jobs never queue behind
// them.
constexpr std::size_t kMaxCallsForNewJobs = 12;
constexpr Duration kTimeToFinishCalls = 1s;
// After a start, a backlog of this length waits for the workers, instead of taking the CPU that connecting
// needs.
constexpr std::size_t kLongBacklog = 1000;

// What is remembered of an object between decisions, in order to wake it and for the metrics. No decision
// reads it.
struct Tracked {
  const ReasonCode* waits_for = nullptr;
  bool waits_for_room = false;
  bool stranded = false;
  std::string cluster;
  std::string cluster_queue;
  std::string event_hash;
  Instant waiting_since;
  Instant enqueued;
  Handle timer;
};

}  // namespace

struct Controller::State {
  const Environment& environment;
  ControllerOptions options;
  Clock& clock = environment.clock;
  std::unique_ptr<Fleet> fleet;
  std::unique_ptr<kube::Api> events_api;
  std::optional<kube::EventRecorder> events;
  std::unique_ptr<kube::Api> election_api;
  std::optional<kube::Election> election;
  std::optional<Executor> executor;
  std::optional<ReadAhead> read_ahead;  // It exists only while the manager's jobs are being listed.
  std::optional<KeptCopies> kept;       // It exists only while this process leads.

  Instant leading_since;  // Which jobs are stranded is known only from then on.

  WorkQueue work_queue;
  Backlog pending{clock, [this](const ObjectRef& ref) { enqueue(ref); }};
  Shortages shortages;
  std::map<ObjectRef, Tracked> tracked;
  std::map<std::string, int> stranded;
  std::set<std::string> changed_clusters;
  std::set<std::string> clusters_with_freed_quota;
  kueue::Workload workload;  // This is the Workload of the decision that is being made.
  std::optional<Handle> draining;
  Handle gc_timer;
  Handle stop_timer;
  bool stopping = false;

  bool leading() const { return !options.leader_elect || (election && election->leading()); }
  bool deciding() const { return !stopping && leading(); }

  void enqueue(const ObjectRef& ref) {
    if (!deciding()) return;
    work_queue.add(ref, fleet->rank(ref), clock.now());
    drain_soon();
  }

  // Changes to a cluster come in bursts and concern many jobs, so they are collected first.
  void collect(std::set<std::string>& clusters, const std::string& cluster) {
    if (!deciding()) return;
    clusters.insert(cluster);
    drain_soon();
  }

  void drain_soon() {
    if (!draining) draining = clock.after(0s, [this] { drain(); });
  }

  void drain() {
    draining.reset();
    if (deciding() && fleet->is_listing_jobs()) return drain_running();
    if (!deciding() || !fleet->ready()) return;
    read_ahead.reset();
    if (!changed_clusters.empty()) enqueue_for_clusters(std::exchange(changed_clusters, {}));
    for (int left = kDecisionsInARow; left > 0; --left) {
      for (const std::string& name : std::exchange(clusters_with_freed_quota, {}))
        pending.on_quota_freed(fleet->worker(name));
      const bool only_urgent = executor->calls_to_manager() >= kMaxCallsForNewJobs ||
                               (kept && !kept->listed() && work_queue.size() > kLongBacklog);
      if (!only_urgent && !work_queue.has_urgent()) pending.enqueue_next(work_queue.first_rank());
      const auto item = work_queue.take(only_urgent);
      if (!item) return;
      reconcile(item->ref, item->since);
    }
    drain_soon();
  }

  // Whatever is passed over here is enqueued again once the fleet is ready.
  void drain_running() {
    if (!read_ahead) read_ahead.emplace(environment.options, *fleet);
    for (const std::string& cluster : std::exchange(changed_clusters, {})) {
      for (const ObjectRef& ref : fleet->objects_with_copies_on(cluster)) enqueue(ref);
    }
    for (int left = kDecisionsInARow; left > 0; --left) {
      const auto item = work_queue.take(true);
      if (!item) return;
      if (read_ahead->prepare(item->ref)) reconcile(item->ref, item->since);
    }
    drain_soon();
  }

  // The pending queue looks after the jobs that wait for room.
  void enqueue_waiting_and_those_on(const std::set<std::string>& clusters) {
    for (const auto& [ref, known] : tracked) {
      if (!known.waits_for_room && (known.waits_for != nullptr || clusters.contains(kManagerCluster) ||
                                    clusters.contains(known.cluster)))
        enqueue(ref);
    }
    drain_soon();
  }

  void enqueue_cluster_queues() {
    for (const kueue::ClusterQueue* queue : fleet->manager().quota.cluster_queues()) {
      if (fleet->routes().of_cluster_queue(*queue) != nullptr)
        enqueue({kueue::kClusterQueues.kind, {"", queue->name}});
    }
  }

  void on_unused_queue(const std::string& cluster) {
    if (cluster != kManagerCluster && !changed_clusters.contains(cluster))
      pending.ignore_change_of(fleet->worker(cluster));
    enqueue_cluster_queues();
  }

  void on_disconnect(const std::string& cluster) {
    executor->give_up(cluster);
    if (cluster != kManagerCluster) return kept ? kept->forget(cluster) : void();
    kept.reset();
    read_ahead.reset();
    // Jobs may be deleted unseen from now on, so all are decided again once the manager is back.
    pending.clear();
    for (auto& [ref, known] : tracked) known.waits_for_room = false;
  }

  void enqueue_for_clusters(const std::set<std::string>& clusters) {
    if (!kept) {
      leading_since = clock.now();
      kept.emplace(environment, *fleet, [this] { enqueue_waiting_and_those_on({}); });
    }
    kept->clusters_changed();
    enqueue_waiting_and_those_on(clusters);
    pending.on_clusters_changed(*fleet, clusters);
    enqueue_cluster_queues();
    if (clusters.contains(kManagerCluster)) {
      for (const ObjectRef& ref : fleet->objects()) {
        const auto known = tracked.find(ref);
        if (known == tracked.end() || !known->second.waits_for_room || !fleet->rank(ref)) enqueue(ref);
      }
      return;
    }
    for (const std::string& cluster : clusters) {
      for (const ObjectRef& ref : fleet->objects_with_copies_on(cluster)) enqueue(ref);
      enqueue({kueue::kMultiKueueClusters.kind, {"", cluster}});
    }
    for (const auto& [check, route] : fleet->routes().all())
      enqueue({kueue::kAdmissionChecks.kind, {"", check}});
  }

  Plan plan_for_job(const ObjectRef& ref) {
    Observed observed = fleet->observe(ref);
    workload = observed.workload;
    executor->describe(observed);
    observed.is_read_ahead = read_ahead.has_value();
    if (read_ahead) observed.watching_since = observed.now;
    observed.shortages = &shortages;
    observed.awaits_kept_copies = kept && !kept->listed();
    observed.standing = [&](const PendingEntry& entry) {
      return pending.standing(ref, rank_of(workload), entry);
    };
    if (options.on_observed) options.on_observed(observed);
    return decide(observed);
  }

  Plan plan_for(const ObjectRef& ref) {
    if (ref.kind == kube::kConfigMaps.kind || ref.kind == kube::kSecrets.kind)
      return decide_unneeded(fleet->unneeded_copies(ref), clock.wall());
    if (!ref.key.ns.empty()) return fleet->has_job(ref) ? Plan() : plan_for_job(ref);
    const Json object = fleet->get({kManagerCluster, ref.kind, ref.key});
    const Route* route = fleet->routes().of_check(ref.key.name);
    if (object && ref.kind == kueue::kAdmissionChecks.kind && route != nullptr)
      return decide_check(object, *route, clock.wall());
    if (object && ref.kind == kueue::kClusterQueues.kind) {
      return decide_quota(object, {fleet->manager(), fleet->routes(), stranded,
                                   std::max(leading_since, fleet->ready_since()), clock.now(), clock.wall()});
    }
    // In the default mode, this condition belongs to Kueue's own MultiKueue.
    if (object && ref.kind == kueue::kMultiKueueClusters.kind && environment.options.replace_multikueue)
      return decide_cluster(object, fleet->worker(ref.key.name), clock.wall());
    return {};
  }

  void reconcile(const ObjectRef& ref, Instant enqueued) {
    workload = {};
    Plan plan = plan_for(ref);
    if (options.tamper) options.tamper(plan);
    const bool waits_for_room = plan.pending.has_value();
    pending.update(ref, rank_of(workload), std::move(plan.pending));
    if (plan.shortage) shortages.add(*plan.shortage, clock.now());
    executor->run(ref, std::move(plan.steps), plan.requeue);
    track(ref, plan, waits_for_room, enqueued);
  }

  void track(const ObjectRef& ref, const Plan& plan, bool waits_for_room, Instant enqueued) {
    const JobStatus& status = plan.status;
    if (const auto earlier = tracked.find(ref);
        earlier != tracked.end() && earlier->second.stranded && --stranded[earlier->second.cluster] == 0)
      stranded.erase(earlier->second.cluster);
    if (!status.waiting && !status.attempt && !plan.requeue.after && !plan.event)
      return void(tracked.erase(ref));
    Tracked& known = tracked[ref];
    if (status.waiting && known.waits_for == nullptr) known.waiting_since = enqueued;
    known.waits_for = status.waiting ? status.reason.code : nullptr;
    known.waits_for_room = waits_for_room;
    known.stranded = status.stranded;
    if (status.stranded) ++stranded[status.cluster];
    known.cluster = status.cluster;
    known.cluster_queue = workload.cluster_queue();
    known.enqueued = enqueued;
    known.timer =
        plan.requeue.after ? clock.after(*plan.requeue.after, [this, ref] { enqueue(ref); }) : Handle();
    const std::string hash =
        plan.event ? short_hash(kube::uid(plan.event->regarding) + plan.event->note) : "";
    if (std::exchange(known.event_hash, hash) == hash || !plan.event) return;
    log::info("report", {{"job", ref.str()}, {"reason", plan.event->note}});
    events->record(*plan.event);
  }

  void on_accepted(const Step& step) {
    if (step.action != Action::kOffer) return;
    const kueue::Workload offer(step.request.body);
    fleet->quota(step.cluster)
        ->assume(step.request.key, offer.queue_name(), workload.requests(), clock.now());
  }

  void on_settled(const ObjectRef& ref, const Step& step, const kube::Reply* reply, bool succeeded) {
    if (step.action == Action::kOffer && !fleet->get(step.target())) {
      fleet->quota(step.cluster)->forget(step.request.key);
      collect(clusters_with_freed_quota, step.cluster);
    }
    if (reply == nullptr) return;
    if (step.action != Action::kSearch)
      succeeded ? report_success(ref, step) : report_failure(ref, step, *reply);
    enqueue(ref);
  }

  void report_success(const ObjectRef& ref, const Step& step) {
    if (step.action == Action::kVerify) return;
    if (!step.why.empty() && log::enabled(log::Level::kInfo))
      log::info(action_name(step.action),
                {{"job", ref.str()}, {"cluster", step.worker}, {"reason", step.why}});
    if (step.event) events->record(*step.event);
    if (!options.on_progress) return;
    Progress progress{step.action, step.worker};
    if (const auto found = tracked.find(ref); found != tracked.end()) {
      const Tracked& known = found->second;
      const bool waited = step.action == Action::kStart && known.waiting_since != Instant{};
      progress.cluster_queue = known.cluster_queue;
      progress.latency = clock.now() - (waited ? known.waiting_since : known.enqueued);
    }
    if (step.action == Action::kRetry) {
      const auto attempt = attempt_of(fleet->get({kManagerCluster, ref.kind, ref.key}));
      const auto cause =
          attempt && attempt->termination ? attempt->termination->cause : TerminationCause::kWorker;
      // The metric counts a broken attempt as the worker's doing.
      progress.cause = cause_name(cause == TerminationCause::kBroken ? TerminationCause::kWorker : cause);
    }
    options.on_progress(progress);
  }

  void report_failure(const ObjectRef& ref, const Step& step, const kube::Reply& reply) {
    const bool routine = reply.ok() || reply.conflict() || reply.absent();
    const std::string error = reason::Untrusted(reply.error).text;
    // A refusal may quote the job's spec, so its text goes to the job's own namespace and not to the log.
    const std::string cause =
        reply.refused() && reply.code != 403 ? "status " + std::to_string(reply.code) : error;
    const std::string what = "could not " + std::string(action_name(step.action));
    const bool on_manager = step.cluster == kManagerCluster;
    log::write(routine ? log::Level::kDebug : log::Level::kWarn, what,
               {{"job", ref.str()}, {"cluster", on_manager ? "manager" : step.cluster}, {"reason", cause}});
    const Json object =
        !routine && reply.refused() ? fleet->get({kManagerCluster, ref.kind, ref.key}) : Json();
    if (!object || ref.kind == kube::kSecrets.kind) return;
    // Any worker can plant a copy that we then try to remove, and must not get to speak to the job's owner
    // that way.
    const bool uninvited = step.action == Action::kWithdraw || step.action == Action::kRemove;
    if (uninvited && attempt_of(object).value_or(Attempt{}).cluster != step.cluster) return;
    events->record({object, true, "RequestRefused",
                    what + " on " + (on_manager ? "the manager" : step.cluster) + ": " + error});
  }

  void on_leadership(bool leads) {
    log::info(leads ? "leading" : "no longer leading", {{"identity", options.identity}});
    if (leads) return collect(changed_clusters, kManagerCluster);
    executor->give_up_all();
    kept.reset();
    pending.clear();
    tracked.clear();
    stranded.clear();
    work_queue = {};
  }

  // Every change enqueues its object anyway, so this should find nothing to do.
  void collect_garbage_later() {
    if (environment.options.gc_interval == 0s) return;
    gc_timer = clock.after(environment.options.gc_interval, [this] {
      for (const ObjectRef& ref : fleet->possible_orphans()) enqueue(ref);
      collect_garbage_later();
    });
  }

  void finish_stopping(Instant deadline, const std::function<void()>& done) {
    if (!executor->idle() && clock.now() < deadline) {
      stop_timer = clock.after(10ms, [this, deadline, done] { finish_stopping(deadline, done); });
      return;
    }
    executor->give_up_all();
    election ? election->resign(done) : void(stop_timer = clock.after(0s, done));
  }
};

Result<std::unique_ptr<Controller>> Controller::create(const Environment& environment,
                                                       ControllerOptions options) {
  std::unique_ptr<State> state(new State{environment, std::move(options)});
  State* self = state.get();
  auto fleet = Fleet::create(environment, {.on_object = [self](const ObjectRef& ref) { self->enqueue(ref); },
                                           .on_cluster =
                                               [self](const std::string& name) {
                                                 if (self->options.on_cluster) self->options.on_cluster(name);
                                                 self->collect(self->changed_clusters, name);
                                               },
                                           .on_quota_freed =
                                               [self](const std::string& name) {
                                                 self->collect(self->clusters_with_freed_quota, name);
                                               },
                                           .on_unused_queue = std::bind_front(&State::on_unused_queue, self),
                                           .on_disconnect = std::bind_front(&State::on_disconnect, self),
                                           .on_unwatched =
                                               [self](const Target& target, const Json& copy) {
                                                 if (self->kept) self->kept->check(target, copy);
                                               }});
  if (!fleet) return Error{fleet.error()};
  state->fleet = std::move(*fleet);

  // Events and the Lease have connections of their own, so that they neither wait nor make others wait.
  kube::ApiOptions api_options{.cluster = "manager"};
  if (environment.on_reply) api_options.on_reply = std::bind_front(environment.on_reply, kManagerCluster);
  for (auto* api : {&state->events_api, &state->election_api}) {
    auto client = environment.network.client(environment.manager);
    if (!client) return Error{client.error()};
    *api = std::make_unique<kube::Api>(environment.clock, std::move(*client), api_options);
  }
  state->events.emplace(*state->events_api, std::string(kOurController), state->options.identity);
  state->executor.emplace(environment, *state->fleet,
                          Executor::Hooks{.may_write = std::bind_front(&State::leading, self),
                                          .on_accepted = std::bind_front(&State::on_accepted, self),
                                          .on_settled = std::bind_front(&State::on_settled, self)});
  if (state->options.leader_elect) {
    state->election.emplace(
        *state->election_api,
        kube::ElectionOptions{{environment.options.kueue_namespace, std::string(kLeaseName)},
                              state->options.identity,
                              std::bind_front(&State::on_leadership, self)});
  }
  state->collect_garbage_later();
  return std::unique_ptr<Controller>(new Controller(std::move(state)));
}

Controller::Controller(std::unique_ptr<State> state) : state_(std::move(state)) {}
Controller::~Controller() = default;

const Fleet& Controller::fleet() const { return *state_->fleet; }
bool Controller::leading() const { return state_->leading(); }

std::map<std::string_view, int> Controller::waiting() const {
  std::map<std::string_view, int> counts;
  for (const auto& [ref, known] : state_->tracked) {
    if (known.waits_for != nullptr) ++counts[known.waits_for->wait_label];
  }
  return counts;
}

std::map<std::string, int> Controller::stranded() const { return state_->stranded; }

void Controller::stop(std::function<void()> done) {
  state_->stopping = true;
  state_->finish_stopping(state_->clock.now() + kTimeToFinishCalls, done);
}

}  // namespace rayferry::dispatcher
