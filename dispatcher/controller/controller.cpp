#include "dispatcher/controller/controller.h"

#include "base/log.h"
#include "dispatcher/controller/backlog.h"
#include "dispatcher/controller/executor.h"
#include "dispatcher/controller/kept_copies.h"
#include "dispatcher/controller/read_ahead.h"
#include "dispatcher/controller/reporter.h"
#include "dispatcher/controller/tracker.h"
#include "dispatcher/controller/work_queue.h"
#include "dispatcher/reconcile/decide.h"
#include "kube/client/election.h"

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

}  // namespace

struct Controller::State {
  const Environment& environment;
  ControllerOptions options;
  Clock& clock = environment.clock;
  std::unique_ptr<Fleet> fleet;
  std::unique_ptr<kube::Api> events_api;
  std::optional<Reporter> reporter;
  std::unique_ptr<kube::Api> election_api;
  std::optional<kube::Election> election;
  std::optional<Executor> executor;
  std::optional<ReadAhead> read_ahead;  // It exists only while the manager's jobs are being listed.
  std::optional<KeptCopies> kept;       // It exists only while this process leads.

  Instant leading_since;  // Which jobs are stranded is known only from then on.

  WorkQueue work_queue;
  Backlog pending{clock, [this](const ObjectRef& ref) { enqueue(ref); }};
  Shortages shortages;
  Tracker tracker{clock, [this](const ObjectRef& ref) { enqueue(ref); }};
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
    for (const auto& [ref, known] : tracker.all()) {
      const bool is_concerned = known.waits_for != nullptr || clusters.contains(kManagerCluster) ||
                                clusters.contains(known.cluster);
      if (is_concerned && !pending.contains(ref)) enqueue(ref);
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
        if (!pending.contains(ref) || !fleet->rank(ref)) enqueue(ref);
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
      return decide_quota(object, {fleet->manager(), fleet->routes(), tracker.stranded(),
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
    pending.update(ref, rank_of(workload), std::move(plan.pending));
    if (plan.shortage) shortages.add(*plan.shortage, clock.now());
    executor->run(ref, std::move(plan.steps), plan.requeue);
    if (tracker.update(ref, plan, workload.cluster_queue(), enqueued))
      reporter->report_event(ref, *plan.event);
  }

  void on_accepted(const Step& step) {
    if (step.action != Action::kOffer || step.is_dry_run()) return;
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
      succeeded ? reporter->report_success(ref, step) : reporter->report_failure(ref, step, *reply);
    enqueue(ref);
  }

  void on_leadership(bool leads) {
    log::info(leads ? "leading" : "no longer leading", {{"identity", options.identity}});
    if (leads) return collect(changed_clusters, kManagerCluster);
    executor->give_up_all();
    kept.reset();
    pending.clear();
    tracker.clear();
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
  state->reporter.emplace(*state->events_api, state->options, *state->fleet, state->tracker);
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
std::map<std::string_view, int> Controller::waiting() const { return state_->tracker.waiting(); }
std::map<std::string, int> Controller::stranded() const { return state_->tracker.stranded(); }

void Controller::stop(std::function<void()> done) {
  state_->stopping = true;
  state_->finish_stopping(state_->clock.now() + kTimeToFinishCalls, done);
}

}  // namespace rayferry::dispatcher
