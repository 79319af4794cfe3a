#include "dispatcher/fleet/fleet.h"

#include <algorithm>

#include "dispatcher/fleet/worker.h"
#include "dispatcher/model/attempt.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/retention.h"
#include "dispatcher/reconcile/conditions.h"
#include "dispatcher/reconcile/decide.h"
#include "dispatcher/reconcile/propagation.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::dispatcher {
namespace {

const std::string kKubeconfigsWatch = "kubeconfigs";
constexpr Duration kFilePollInterval = 2s;

bool travels(const std::string& kind) {
  return kind == kube::kConfigMaps.kind || kind == kube::kSecrets.kind;
}

// Of jobs and Workloads that are none of ours, or that have finished, only enough is kept to say so.
Json trim_workload(const Json& workload) {
  return checks_of(workload).items().empty() || is_finished(workload)
             ? Json(workload).erase({"spec", "podSets"})
             : workload;
}

bool are_known_to_differ(const Cluster& a, const Cluster& b) {
  return !a.identity.empty() && !b.identity.empty() && a.identity != b.identity;
}

Json trim_finished(const adapter::Kind& kind, const Json& job) {
  Json result = stub(job, {"labels", "creationTimestamp", "deletionTimestamp"});
  for (const auto& [key, value] : job["metadata"]["annotations"].members()) {
    if (key.starts_with("rayferry.io/")) result.set({"metadata", "annotations", key}, value);
  }
  for (const adapter::Field& field : {kind.managed_by, adapter::Field("spec.ttlSecondsAfterFinished")}) {
    if (const Json& value = field.of(job)) result.edit_at(field.steps()) = value;
  }
  return result.set("status", Json(job["status"]).erase("rayClusterStatus"));
}

Json trim_job(const adapter::Kind& kind, const Options& options, const Json& job) {
  if (kind.is_over(job)) return trim_finished(kind, job);
  if (kind.is_managed(job) || options.lacks_operator(kind) || !kube::annotation(job, kAttempt).empty())
    return job;
  Json result = stub(job, {"labels", "deletionTimestamp"});
  if (const Json& manager = kind.managed_by.of(job)) result.edit_at(kind.managed_by.steps()) = manager;
  return result;
}

}  // namespace

struct Fleet::State {
  const Environment& environment;
  FleetListener listener;
  // The workers tell this one, so that a change of identity is worked in before anybody acts on it.
  FleetListener from_workers = [this] {
    FleetListener result = listener;
    result.on_cluster = [this](const std::string& name) {
      find_twins();
      listener.on_cluster(name);
    };
    return result;
  }();
  Index index{environment.options, listener.on_subject};
  kube::SchemaCache schemas;
  Cluster manager;
  std::unique_ptr<Site> site;
  // A deleted one stays, since it counts as lost from that moment.
  std::map<std::string, Worker> workers;
  std::vector<const Cluster*> listed;
  Cluster stranger;
  Routes routes;
  Sizes sizes;
  bool ready = false;
  Instant ready_since;
  std::optional<Handle> rewiring;
  Handle file_poll;

  void rewire_soon() {
    if (!rewiring) rewiring = environment.clock.after(0s, [this] { rewire(); });
  }

  void find_twins() {
    std::map<std::string_view, std::vector<const Cluster*>> by_identity;
    for (const Cluster* worker : listed) {
      if (!worker->identity.empty() && !worker->is_manager()) by_identity[worker->identity].push_back(worker);
    }
    for (auto& [name, worker] : workers) {
      std::vector<const Cluster*> twins = by_identity[worker.cluster().identity];
      worker.set_twins(std::erase(twins, &worker.cluster()) > 0 ? twins : std::vector<const Cluster*>{});
    }
  }

  void finished_job_changed(const adapter::Kind& kind, const Json& before, const Json& after) {
    const auto wish = [](const Json& job) { return kube::annotation(job, kKeepFinished); };
    const bool stays = after && !kube::deleting(after) && kind.is_over(after) && wish(before) == wish(after);
    if (!ready || !kind.is_over(before) || stays) return;
    if (kept_until(kind, before, environment.options) <= environment.clock.wall()) return;
    auto attempt = attempt_of(before);
    // A result that came late is of a past attempt.
    for (const Attempt& each : attempt ? std::vector{*attempt} : past_attempts(before))
      listener.on_unwatched({each.cluster, kind.name(), job_copy_key(before, *cluster(each.cluster))}, {});
  }

  void configure(const Json& object) {
    const std::string& name = kube::name(object);
    Worker& worker =
        workers.try_emplace(name, Worker::Context{environment, from_workers, schemas, index}, name)
            .first->second;
    const Json secret =
        site->get(kKubeconfigsWatch, {environment.options.kueue_namespace, kubeconfig_secret(object)});
    const Sight* secrets = manager.sight(kKubeconfigsWatch);
    if (index.has_guests()) worker.watch_hosts();
    worker.configure(ClusterSettings::of(object),
                     access_to(object, secret, secrets != nullptr ? *secrets : Sight{}, environment));
  }

  // Makes the connections and routes follow the manager's objects.
  void rewire() {
    rewiring.reset();
    if (!manager.active()) return;
    const std::vector<Json> objects = site->informer(kueue::kMultiKueueClusters.kind)->all();
    listed.clear();
    for (const Json& object : objects) {
      configure(object);
      listed.push_back(&workers.at(kube::name(object)).cluster());
    }
    for (auto& [name, worker] : workers) {
      if (std::ranges::count(listed, &worker.cluster()) > 0) continue;
      worker.configure(worker.cluster().settings,
                       {.failure = {Health::kInactive, "Deleted", "its MultiKueueCluster was deleted"}});
    }
    find_twins();
    routes = Routes(environment.options, site->informer(kueue::kAdmissionChecks.kind)->all(),
                    site->informer(kueue::kMultiKueueConfigs.kind)->all(), listed, manager.quota);
    if (!std::exchange(ready, true)) ready_since = environment.clock.now();
    if (std::ranges::any_of(objects, has_kubeconfig_file)) poll_files();
    listener.on_cluster("");
  }

  void poll_files() {
    file_poll = environment.clock.after(kFilePollInterval, [this] {
      if (!ready) return;
      for (const Json& object : site->informer(kueue::kMultiKueueClusters.kind)->all()) {
        if (has_kubeconfig_file(object)) configure(object);
      }
      poll_files();
    });
  }

  std::vector<Watch> wiring_watches() {
    const auto changed = [this](const Json& before, const Json& after) {
      const auto differs = [&](const char* field) {
        return before["metadata"][field] != after["metadata"][field];
      };
      if (differs("uid") || differs("labels") || differs("annotations") || before["spec"] != after["spec"]) {
        rewire_soon();
      } else {
        listener.on_subject({after["kind"].str(), kube::key(after)});
      }
    };
    std::vector<Watch> watches;
    for (const auto* resource :
         {&kueue::kAdmissionChecks, &kueue::kMultiKueueConfigs, &kueue::kMultiKueueClusters}) {
      watches.push_back({resource->kind, *resource, {}, changed, {}, true});
    }
    const auto secret_changed = [this](const Json& before, const Json& after) {
      if (before["data"] != after["data"] || !before || !after) rewire_soon();
    };
    const auto trim = [](const Json& secret) {
      return stub(secret, {}).set({"data", "kubeconfig"}, secret["data"]["kubeconfig"]);
    };
    watches.push_back(
        {kKubeconfigsWatch, kube::kSecrets, {environment.options.kueue_namespace}, secret_changed, trim});
    return watches;
  }

  std::vector<Watch> manager_watches() {
    std::vector<Watch> watches = queue_watches(manager, [this](bool reshaped) {
      if (reshaped && ready) listener.on_cluster("");
    });
    std::ranges::move(wiring_watches(), std::back_inserter(watches));
    const auto workload_changed = [this](const Json& before, const Json& after) {
      sizes.workload_changed(before, after);
      index.workload_changed(before, after);
    };
    watches.push_back({kueue::kWorkloads.kind, kueue::kWorkloads, {}, workload_changed, trim_workload, true});
    for (const adapter::Kind& kind : environment.options.kinds) {
      const auto changed = [this, &kind](const Json& before, const Json& after) {
        const bool had_guests = index.has_guests();
        index.job_changed(kind, before, after);
        if (!after && ready) index.job_deleted({kind.name(), kube::key(before)});
        finished_job_changed(kind, before, after);
        if (had_guests || !index.has_guests()) return;
        for (auto& [name, worker] : workers) worker.watch_hosts();
      };
      watches.push_back({kind.name(), kind.resource, {}, changed, [this, &kind](const Json& job) {
                           return trim_job(kind, environment.options, job);
                         }});
    }
    for (const auto* resource : {&kube::kConfigMaps, &kube::kSecrets}) {
      watches.push_back(
          {resource->kind,
           *resource,
           {.labels = std::string(kCopyLabel) + "=true"},
           [this](const Json& before, const Json& after) { index.source_changed(after ? after : before); }});
    }
    return watches;
  }

  Site* site_of(const std::string& cluster) const {
    if (cluster.empty()) return site.get();
    const auto worker = workers.find(cluster);
    return worker == workers.end() ? nullptr : worker->second.site();
  }

  const Cluster* cluster(const std::string& name) {
    if (const auto worker = workers.find(name); worker != workers.end()) return &worker->second.cluster();
    stranger.name = name;
    stranger.health = {Health::kInactive, "Deleted", "it has no MultiKueueCluster"};
    return &stranger;
  }

  // A manager that is restored into a new cluster has a new name, but its job's record still names its
  // copies.
  static bool is_recorded_in(const Json& job, const Json& copy) {
    const auto attempt = attempt_of(job) ? attempt_of(job) : inherited_attempt(job);
    return attempt &&
           (kube::uid(copy) == attempt->id || kube::annotation(copy, kAttemptIdAnnotation) == attempt->id);
  }

  void add_copies(const Subject& subject, std::vector<Copy>& copies, const Json& job = {}) const {
    for (const Target& target : index.of(subject).copies) {
      const Worker& worker = workers.at(target.cluster);
      if (!worker.cluster().knows(target.kind)) continue;
      Json object = worker.site()->get(target.kind, target.key);
      if (is_foreign(object, manager) && !is_recorded_in(job, object)) continue;
      // Two entries may lead to one cluster, and each looks after what was made through it.
      const auto maker = workers.find(kube::annotation(object, kClusterAnnotation));
      if (maker != workers.end() && &maker->second != &worker && maker->second.site() != nullptr &&
          !are_known_to_differ(maker->second.cluster(), worker.cluster()))
        continue;
      copies.push_back({&worker.cluster(), std::move(object)});
    }
  }
};

Result<std::unique_ptr<Fleet>> Fleet::create(const Environment& environment, FleetListener listener) {
  auto client = environment.network.client(environment.manager);
  if (!client) return Error{client.error()};
  std::unique_ptr<State> state(new State{environment, std::move(listener)});
  State* self = state.get();
  const auto on_update = [self] {
    self->ready = self->ready && self->manager.active();
    self->rewire_soon();
  };
  state->site = std::make_unique<Site>(
      environment, state->schemas, state->manager, std::move(*client), state->manager_watches(),
      Site::Listener{on_update, [self] { self->listener.on_disconnect(""); }});
  return std::unique_ptr<Fleet>(new Fleet(std::move(state)));
}

Fleet::Fleet(std::unique_ptr<State> state) : state_(std::move(state)) {}
Fleet::~Fleet() = default;

// Not while a change to the routes is still to be worked in, or a job could be taken for none of ours.
bool Fleet::ready() const { return state_->ready && !state_->rewiring; }

bool Fleet::settled() const {
  return ready() && std::ranges::none_of(state_->listed, [&](const Cluster* worker) {
           const Sight& hosts = worker->ray_clusters_sight;
           return worker->health.state == Health::kConnecting ||
                  (state_->index.has_guests() && worker->active() && !hosts.known && hosts.problem.empty());
         });
}

const Cluster& Fleet::manager() const { return state_->manager; }
std::vector<const Cluster*> Fleet::workers() const { return state_->listed; }
const Routes& Fleet::routes() const { return state_->routes; }

kube::Api* Fleet::api(const std::string& cluster) const {
  Site* site = state_->site_of(cluster);
  return site == nullptr ? nullptr : &site->api();
}

std::vector<Subject> Fleet::subjects() const {
  std::vector<Subject> subjects;
  for (const auto& [subject, links] : state_->index.all()) subjects.push_back(state_->index.resolve(subject));
  const auto add_all = [&](const std::string& kind) {
    const kube::Informer* informer = state_->site->informer(kind);
    for (kube::Key& key : informer == nullptr ? std::vector<kube::Key>{} : informer->keys()) {
      Subject subject{kind, std::move(key)};
      if (!state_->index.all().contains(subject)) subjects.push_back(std::move(subject));
    }
  };
  for (const adapter::Kind& kind : state_->environment.options.kinds) add_all(kind.name());
  add_all(kueue::kAdmissionChecks.kind);
  add_all(kueue::kMultiKueueClusters.kind);
  return subjects;
}

std::vector<Subject> Fleet::subjects_on(const std::string& cluster) const {
  std::vector<Subject> subjects;
  for (const auto& [subject, links] : state_->index.all()) {
    if (std::ranges::count(links.copies, cluster, &Target::cluster) > 0)
      subjects.push_back(state_->index.resolve(subject));
  }
  return subjects;
}

std::vector<Subject> Fleet::strays() const {
  std::vector<Subject> subjects;
  for (const auto& [subject, links] : state_->index.all()) {
    if (!links.copies.empty() && links.workloads.empty()) subjects.push_back(state_->index.resolve(subject));
  }
  return subjects;
}

std::vector<Copy> Fleet::stuck_copies() const {
  std::vector<Copy> copies;
  for (const auto& [subject, links] : state_->index.all()) state_->add_copies(subject, copies);
  const WallTime now = state_->environment.clock.wall();
  std::erase_if(copies, [&](const Copy& copy) { return !is_stuck(copy.object, now); });
  return copies;
}

std::optional<Rank> Fleet::rank(const Subject& subject) const {
  const Index::Links& links = state_->index.of(subject);
  if (!links.copies.empty() || subject.key.ns.empty()) return std::nullopt;
  return links.rank;
}

Situation Fleet::situation(const Subject& subject) const {
  State* state = state_.get();
  const Options& options = state->environment.options;
  const auto kind = std::ranges::find(options.kinds, subject.kind, &adapter::Kind::name);
  Situation situation{.options = &options,
                      .now = state->environment.clock.now(),
                      .wall = state->environment.clock.wall(),
                      .watching_since = state->ready_since,
                      .subject = subject,
                      .kind = kind == options.kinds.end() ? nullptr : &*kind,
                      .manager = &state->manager,
                      .routes = &state->routes,
                      .sizes = &state->sizes};
  if (situation.kind != nullptr) situation.job = state->site->get(subject.kind, subject.key);
  state->add_copies(subject, situation.copies, situation.job);
  situation.resubmitted = state->index.of(subject).job_was_deleted;
  situation.removed_record = state->index.removed_record(subject);
  situation.erased = state->index.of(subject).erased;
  for (const std::string& name : state->index.of(subject).workloads) {
    const kube::Key key{subject.key.ns, name};
    Json workload = state->site->get(kueue::kWorkloads.kind, key);
    const bool its_own =
        !situation.job || kube::controller(workload)["uid"].str() == kube::uid(situation.job);
    if (its_own && (!situation.workload || is_finished(situation.workload)))
      situation.workload = std::move(workload);
    if (situation.kind != nullptr) state->add_copies({kueue::kWorkloads.kind, key}, situation.copies);
  }
  situation.cluster = [state](const std::string& name) { return state->cluster(name); };
  situation.neighbour = [state, ns = subject.key.ns](const std::string& of_kind, const std::string& name) {
    return state->site->get(of_kind, {ns, name});
  };
  situation.travelled = [state, ns = subject.key.ns](const Cluster& worker, const std::string& of_kind,
                                                     const std::string& name) {
    const Site* site = state->site_of(worker.name);
    return site == nullptr ? Json() : site->get(of_kind, {ns, name});
  };
  return situation;
}

Plan Fleet::plan(const Subject& subject, const std::function<void(Situation&)>& add) const {
  const WallTime now = state_->environment.clock.wall();
  if (travels(subject.kind)) {
    std::vector<Copy> copies;
    state_->add_copies(subject, copies);
    std::erase_if(copies, [&](const Copy& copy) {
      const auto unknown = [&](const adapter::Kind& kind) {
        const Sight* sight = copy.cluster->sight(kind.name());
        return sight != nullptr && !sight->known && !sight->forbidden;
      };
      return state_->index.is_needed(subject, copy.cluster->name) ||
             std::ranges::any_of(state_->environment.options.kinds, unknown);
    });
    return decide_unneeded(copies, now);
  }
  if (subject.key.ns.empty()) {
    const Json object = state_->site->get(subject.kind, subject.key);
    const Route* route = state_->routes.of_check(subject.key.name);
    if (object && subject.kind == kueue::kAdmissionChecks.kind && route != nullptr)
      return decide_check(object, *route, now);
    if (object && subject.kind == kueue::kMultiKueueClusters.kind &&
        state_->environment.options.replace_multikueue) {
      return decide_cluster(object, *state_->cluster(subject.key.name), now);
    }
    return {};
  }
  if (state_->index.resolve(subject) != subject) return {};
  Situation situation = this->situation(subject);
  if (add) add(situation);
  return decide(situation);
}

Json Fleet::get(const Target& target) const {
  const Site* site = state_->site_of(target.cluster);
  return site == nullptr ? Json() : site->get(target.kind, target.key);
}

void Fleet::absorb(const std::string& cluster, const kube::Request& request, const kube::Reply& reply) {
  if (Site* site = state_->site_of(cluster)) site->absorb(request, reply);
}

Quota* Fleet::quota(const std::string& cluster) {
  const auto worker = state_->workers.find(cluster);
  return worker == state_->workers.end() ? nullptr : &worker->second.quota();
}

}  // namespace rayferry::dispatcher
