#include "dispatcher/controller/controller.h"

#include "base/log.h"
#include "base/text.h"
#include "dispatcher/controller/executor.h"
#include "dispatcher/controller/kept_copies.h"
#include "dispatcher/controller/work_queue.h"
#include "dispatcher/model/attempt.h"
#include "dispatcher/placement/pending_queue.h"
#include "kube/client/election.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {
namespace {

// After so many, replies and watch events get their turn.
constexpr int kDecisionsInARow = 32;
// Beyond this, jobs that have yet to be placed wait, so that those which run never queue behind them.
constexpr std::size_t kMostCallsForNewJobs = 12;
constexpr Duration kTimeToFinishCalls = 1s;
constexpr std::size_t kMostErrorBytes = 300;

// What is remembered of a subject between decisions. No decision depends on it.
struct Memo {
  Phase phase = Phase::kNone;
  bool stranded = false;
  std::string_view cause;
  std::string cluster;
  std::string cluster_queue;
  std::string notice;  // A hash.
  Instant waiting_since;
  Instant woken;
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
  std::optional<Runner> runner;
  std::optional<KeptCopies> kept;  // Only while this process leads.

  Agenda agenda;
  Line line{[this](const Subject& subject) { wake(subject); }};
  std::map<Subject, Memo> memos;
  std::set<std::string> changed_clusters;
  std::set<std::string> changed_rooms;
  Json workload;  // Of the present decision.
  std::optional<Handle> draining;
  Handle sweep_timer;
  Handle stop_timer;
  bool stopping = false;

  bool leading() const { return !options.leader_elect || (election && election->leading()); }
  bool deciding() const { return !stopping && leading(); }

  void wake(const Subject& subject) {
    if (!deciding()) return;
    agenda.add(subject, fleet->rank(subject), clock.now());
    drain_soon();
  }

  void note(std::set<std::string>& changed, const std::string& cluster) {
    if (!deciding()) return;
    changed.insert(cluster);
    drain_soon();
  }

  void drain_soon() {
    if (!draining) draining = clock.after(0s, [this] { drain(); });
  }

  void drain() {
    draining.reset();
    if (!deciding() || !fleet->ready()) return;
    wake_for_clusters(std::exchange(changed_clusters, {}));
    for (int left = kDecisionsInARow; left > 0; --left) {
      wake_for_rooms(std::exchange(changed_rooms, {}));
      const auto item = agenda.take(runner->calls_to_manager() >= kMostCallsForNewJobs);
      if (!item) return;
      decide(item->subject, item->since);
    }
    drain_soon();
  }

  void wake_waiting() {
    for (const auto& [subject, memo] : memos) {
      if (memo.phase == Phase::kWaiting) wake(subject);
    }
  }

  void wake_for_clusters(const std::set<std::string>& clusters) {
    if (clusters.empty()) return;
    if (!kept) kept.emplace(environment, *fleet, [this] { wake_waiting(); });
    kept->clusters_changed();
    const bool all = clusters.contains("");
    for (const auto& [subject, memo] : memos) {
      if (all || memo.phase == Phase::kWaiting || clusters.contains(memo.cluster)) wake(subject);
    }
    for (const std::string& cluster : all ? std::set<std::string>{""} : clusters) {
      for (const Subject& subject : all ? fleet->subjects() : fleet->subjects_on(cluster)) wake(subject);
      if (!all) wake({kueue::kMultiKueueClusters.kind, {"", cluster}});
    }
    for (const auto& [check, route] : fleet->routes().all())
      wake({kueue::kAdmissionChecks.kind, {"", check}});
  }

  void wake_for_rooms(const std::set<std::string>& clusters) const {
    if (clusters.empty()) return;
    for (const Cluster* worker : fleet->workers()) {
      if (clusters.contains(worker->name)) line.room_changed(*worker);
    }
  }

  void decide(const Subject& subject, Instant woken) {
    Rank rank;
    workload = nullptr;
    Plan plan = fleet->plan(subject, [&](Situation& situation) {
      workload = situation.workload;
      rank = rank_of(workload);
      runner->describe(situation);
      situation.awaits_kept_copies = kept && !kept->listed();
      if (options.on_situation) options.on_situation(situation);
      situation.first_in = [&](const std::string& lane) { return line.is_first(subject, rank, lane); };
      situation.outranked = [&](const std::vector<std::string>& clusters) {
        return line.is_outranked(rank, clusters);
      };
    });
    if (options.tamper) options.tamper(plan);
    line.update(subject, rank, std::move(plan.ticket));
    if (const auto rest = runner->run(subject, std::move(plan.steps))) plan.look_again(*rest);
    remember(subject, plan, woken);
  }

  void remember(const Subject& subject, const Plan& plan, Instant woken) {
    const Phase phase = plan.standing.phase;
    if (phase != Phase::kWaiting && phase != Phase::kPlaced && phase != Phase::kEnding && !plan.again &&
        !plan.notice) {
      memos.erase(subject);
      return;
    }
    Memo& memo = memos[subject];
    if (phase == Phase::kWaiting && memo.phase != phase) memo.waiting_since = woken;
    memo.phase = phase;
    memo.stranded = plan.standing.stranded;
    memo.cause = plan.standing.cause;
    memo.cluster = plan.standing.cluster;
    memo.cluster_queue = workload["status"]["admission"]["clusterQueue"].str();
    memo.woken = woken;
    memo.timer = plan.again ? clock.after(*plan.again, [this, subject] { wake(subject); }) : Handle();
    const std::string notice =
        plan.notice ? short_hash(kube::uid(plan.notice->regarding) + plan.notice->note) : "";
    if (std::exchange(memo.notice, notice) == notice || !plan.notice) return;
    log::info("report", {{"job", subject.str()}, {"reason", plan.notice->note}});
    events->record(*plan.notice);
  }

  void accepted(const Step& step) {
    if (step.action != Action::kOffer) return;
    const std::string& queue = step.request.body["spec"]["queueName"].str();
    fleet->quota(step.cluster)->expect(step.request.key, queue, Demand::of(workload), clock.now());
  }

  void settled(const Subject& subject, const Step& step, const kube::Reply* reply, bool succeeded) {
    if (step.action == Action::kOffer && !fleet->get(step.target())) {
      fleet->quota(step.cluster)->cancel(step.request.key);
      note(changed_rooms, step.cluster);
    }
    if (reply == nullptr) return;
    if (step.action != Action::kSearch)
      succeeded ? report_success(subject, step) : report_failure(subject, step, *reply);
    wake(subject);
  }

  void report_success(const Subject& subject, const Step& step) {
    if (step.action == Action::kVerify) return;
    if (!step.why.empty() && log::enabled(log::Level::kInfo)) {
      log::info(action_name(step.action),
                {{"job", subject.str()}, {"cluster", step.worker}, {"reason", step.why}});
    }
    if (step.event) events->record(*step.event);
    if (!options.on_progress) return;
    Progress progress{step.action, step.worker};
    if (const auto found = memos.find(subject); found != memos.end()) {
      const Memo& memo = found->second;
      const bool waited = step.action == Action::kStart && memo.waiting_since != Instant{};
      progress.cluster_queue = memo.cluster_queue;
      progress.latency = clock.now() - (waited ? memo.waiting_since : memo.woken);
    }
    if (step.action == Action::kRetry) {
      const auto attempt = attempt_of(fleet->get({"", subject.kind, subject.key}));
      const bool by_worker = !attempt || attempt->blame == Blame::kBroken;
      progress.cause = blame_name(by_worker ? Blame::kWorker : attempt->blame);
    }
    options.on_progress(progress);
  }

  void report_failure(const Subject& subject, const Step& step, const kube::Reply& reply) {
    const bool routine = reply.ok() || reply.conflict() || reply.absent();
    const std::string error = printable(shorten(reply.error, kMostErrorBytes));
    // A refusal may quote the job's spec, so it goes to the job's own namespace and not to the log.
    const std::string cause =
        reply.refused() && reply.code != 403 ? "status " + std::to_string(reply.code) : error;
    const std::string what = "could not " + std::string(action_name(step.action));
    log::write(routine ? log::Level::kDebug : log::Level::kWarn, what,
               {{"job", subject.str()},
                {"cluster", step.cluster.empty() ? "manager" : step.cluster},
                {"reason", cause}});
    const Json object = !routine && reply.refused() ? fleet->get({"", subject.kind, subject.key}) : Json();
    // Any worker can plant a copy to be removed, and must not get to speak to the job's owner that way.
    const bool uninvited = step.action == Action::kWithdraw || step.action == Action::kRemove;
    const auto attempt = attempt_of(object);
    if (!object || subject.kind == kube::kSecrets.kind) return;
    if (uninvited && (!attempt || attempt->cluster != step.cluster)) return;
    events->record({object, true, "RequestRefused",
                    what + " on " + (step.cluster.empty() ? "the manager" : step.cluster) + ": " + error});
  }

  void on_leadership(bool leads) {
    log::info(leads ? "leading" : "no longer leading", {{"identity", options.identity}});
    if (leads) return note(changed_clusters, "");
    runner->give_up_all();
    kept.reset();
    for (const auto& [subject, memo] : memos) line.update(subject, {}, std::nullopt);
    memos.clear();
    agenda = {};
  }

  // Every change wakes its subject, so this should find nothing to do.
  void sweep_later() {
    if (environment.options.gc_interval == 0s) return;
    sweep_timer = clock.after(environment.options.gc_interval, [this] {
      for (const Subject& subject : fleet->strays()) wake(subject);
      sweep_later();
    });
  }

  void finish_stopping(Instant deadline, const std::function<void()>& done) {
    if (!runner->idle() && clock.now() < deadline) {
      stop_timer = clock.after(10ms, [this, deadline, done] { finish_stopping(deadline, done); });
      return;
    }
    runner->give_up_all();
    election ? election->resign(done) : void(stop_timer = clock.after(0s, done));
  }

  // Events and the Lease have connections of their own, so that they neither wait nor make others wait.
  std::unique_ptr<kube::Api> side_api(std::unique_ptr<http::Client> client) const {
    kube::ApiOptions api_options{.cluster = "manager"};
    if (environment.on_reply) {
      api_options.on_reply = [this](std::string_view method, int code) {
        environment.on_reply("", method, code);
      };
    }
    return std::make_unique<kube::Api>(clock, std::move(client), api_options);
  }
};

Result<std::unique_ptr<Controller>> Controller::create(const Environment& environment,
                                                       ControllerOptions options) {
  std::unique_ptr<State> state(new State{environment, std::move(options)});
  State* self = state.get();
  auto fleet = Fleet::create(
      environment,
      {.on_subject = [self](const Subject& subject) { self->wake(subject); },
       .on_cluster = [self](const std::string& name) { self->note(self->changed_clusters, name); },
       .on_room = [self](const std::string& name) { self->note(self->changed_rooms, name); },
       .on_disconnect =
           [self](const std::string& name) {
             self->runner->give_up(name);
             if (self->kept) name.empty() ? self->kept.reset() : self->kept->forget(name);
           },
       .on_unwatched =
           [self](const Target& target, const Json& copy) {
             if (self->kept) self->kept->check(target, copy);
           }});
  if (!fleet) return Error{fleet.error()};
  state->fleet = std::move(*fleet);
  for (auto* api : {&state->events_api, &state->election_api}) {
    auto client = environment.network.client(environment.manager);
    if (!client) return Error{client.error()};
    *api = state->side_api(std::move(*client));
  }
  state->events.emplace(*state->events_api, std::string(kOurController), state->options.identity);
  state->runner.emplace(environment, *state->fleet,
                        Runner::Hooks{.may_write = [self] { return self->leading(); },
                                      .on_accepted = [self](const Step& step) { self->accepted(step); },
                                      .on_settled = std::bind_front(&State::settled, self)});
  if (state->options.leader_elect) {
    state->election.emplace(
        *state->election_api,
        kube::ElectionOptions{{environment.options.kueue_namespace, std::string(kLeaseName)},
                              state->options.identity,
                              std::bind_front(&State::on_leadership, self)});
  }
  state->sweep_later();
  return std::unique_ptr<Controller>(new Controller(std::move(state)));
}

Controller::Controller(std::unique_ptr<State> state) : state_(std::move(state)) {}
Controller::~Controller() = default;

const Fleet& Controller::fleet() const { return *state_->fleet; }
bool Controller::leading() const { return state_->leading(); }
bool Controller::idle() const {
  return state_->agenda.empty() && !state_->draining && state_->runner->idle();
}

std::map<std::string_view, int> Controller::waiting() const {
  std::map<std::string_view, int> counts;
  for (const auto& [subject, memo] : state_->memos) {
    if (memo.phase == Phase::kWaiting) ++counts[memo.cause];
  }
  return counts;
}

std::map<std::string, int> Controller::stranded() const {
  std::map<std::string, int> counts;
  for (const auto& [subject, memo] : state_->memos) {
    if (memo.stranded) ++counts[memo.cluster];
  }
  return counts;
}

void Controller::stop(std::function<void()> done) {
  state_->stopping = true;
  state_->finish_stopping(state_->clock.now() + kTimeToFinishCalls, done);
}

}  // namespace rayferry::dispatcher
