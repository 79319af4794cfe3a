#include "dispatcher/fleet/fleet.h"

#include <algorithm>

#include "dispatcher/fleet/transforms.h"
#include "dispatcher/fleet/worker_set.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/record.h"
#include "dispatcher/model/retention.h"

namespace rayferry::dispatcher {
namespace {

const std::string kKubeconfigsWatch = "kubeconfigs";
constexpr Duration kFilePollInterval = 2s;

bool has_kubeconfig_file(const Json& entry) { return kueue::MultiKueueCluster(entry).has_kubeconfig_file(); }

}  // namespace

struct Fleet::State {
  const Environment& environment;
  FleetListener listener;
  // The workers tell this listener first, so that a new identity is taken into account before anybody acts on
  // it.
  FleetListener from_workers = [this] {
    FleetListener result = listener;
    result.on_cluster = [this](const std::string& name) {
      workers.find_aliases();
      listener.on_cluster(name);
    };
    return result;
  }();
  Index index{environment.options, listener.on_object};
  kube::SchemaCache schemas;
  Cluster manager;
  std::unique_ptr<ClusterCache> cache;
  WorkerSet workers{
      {environment, from_workers, schemas, index, std::bind_front(&State::queues_changed, this)},
      std::bind_front(&State::source_of_access, this)};
  Routes routes;
  JobSizes sizes;
  Census census;
  bool ready = false;
  Instant ready_since;
  std::optional<Handle> resyncing;
  Handle file_poll;

  void resync_soon() {
    if (!resyncing) resyncing = environment.clock.after(0s, [this] { resync(); });
  }

  std::vector<Json> entries() const { return cache->informer(kueue::kMultiKueueClusters.kind)->all(); }

  void finished_job_changed(const adapter::Kind& kind, const Json& before, const Json& after) {
    const auto asked = [](const Json& job) { return kube::annotation(job, kKeepFinished); };
    const bool stays =
        after && !kube::deleting(after) && kind.is_over(after) && asked(before) == asked(after);
    if (!ready || !kind.is_over(before) || stays) return;
    if (kept_until(kind, before, environment.options) <= environment.clock.wall()) return;
    const auto look_on = [&](const std::string& worker) {
      listener.on_unwatched({worker, kind.name(), job_copy_key(before, workers.cluster(worker))}, {});
    };
    if (const auto attempt = attempt_of(before)) return look_on(attempt->cluster);
    // A result that came late belongs to a past attempt.
    for (const PastAttempt& past : past_attempts(before)) look_on(past.cluster);
    // The job's author may have removed the record.
    if (kind.is_managed(before)) listener.on_unwatched({}, {});
  }

  // An entry's annotations, such as a cordon, leave the routes as they are.
  void settings_changed(const Json& entry) {
    workers.configure(kueue::MultiKueueCluster(entry));
    for (const Cluster* alias : workers.cluster(kube::name(entry)).aliases) listener.on_cluster(alias->name);
  }

  void access_changed(const Json& source) {
    if (!ready || resyncing) return resync_soon();
    for (const Json& object : entries()) {
      const kueue::MultiKueueCluster entry(object);
      if (entry.kubeconfig_location() == kube::name(source) || entry.profile_name() == kube::name(source))
        workers.configure(entry);
    }
  }

  // A queue that no job uses matters only to the quota of the manager's ClusterQueues.
  void queues_changed(const std::string& name, const std::set<kube::Key>& local_queues) {
    const auto is_used = [&](const kube::Key& queue) {
      const auto takes_copies = [&](const Cluster* worker) {
        return worker->settings.manager_queue == queue.name;
      };
      return census.has_jobs_in(queue) || index.has_jobs_with_hosts_in(queue.ns) ||
             (census.has_jobs_in_namespace(queue.ns) && std::ranges::any_of(workers.listed(), takes_copies));
    };
    if (name == kManagerCluster && !ready) return;
    std::ranges::any_of(local_queues, is_used) ? listener.on_cluster(name) : listener.on_unused_queue(name);
  }

  std::pair<Json, InformerStatus> source_of_access(const kueue::MultiKueueCluster& entry) const {
    const std::string& ns = environment.options.kueue_namespace;
    if (entry.profile_name().empty()) {
      const InformerStatus* secrets = manager.informer(kKubeconfigsWatch);
      return {cache->get(kKubeconfigsWatch, {ns, entry.kubeconfig_location()}),
              secrets != nullptr ? *secrets : InformerStatus{}};
    }
    for (const kube::Resource& version : kueue::kClusterProfiles) {
      if (const InformerStatus* profiles = manager.informer(version.api_version()))
        return {cache->get(version.api_version(), {ns, entry.profile_name()}), *profiles};
    }
    return {{}, {.error = "the manager does not serve that kind"}};
  }

  bool is_listing_jobs() const {
    const auto is_fine = [&](const auto& informer) {
      const auto& [name, status] = informer;
      const bool may_be_long = name == kueue::kWorkloads.kind || environment.options.kind(name) != nullptr;
      return status.synced || (may_be_long ? status.is_loading() : status.forbidden);
    };
    const auto has_synced = [&](const kube::Resource& resource) {
      return manager.informer(resource.kind) != nullptr && manager.informer(resource.kind)->synced;
    };
    return !manager.active() && !manager.identity.empty() &&
           std::ranges::all_of(manager.informers, is_fine) && has_synced(kueue::kAdmissionChecks) &&
           has_synced(kueue::kMultiKueueConfigs) && has_synced(kueue::kMultiKueueClusters);
  }

  // Makes the connections and routes follow the manager's objects.
  void resync() {
    resyncing.reset();
    if (!manager.active() && !is_listing_jobs()) return;
    workers.resync(entries());
    routes = Routes(environment.options, cache->informer(kueue::kAdmissionChecks.kind)->all(),
                    cache->informer(kueue::kMultiKueueConfigs.kind)->all(), workers.listed(), manager.quota);
    if (!manager.active()) return;
    if (!std::exchange(ready, true)) ready_since = environment.clock.now();
    if (std::ranges::any_of(entries(), has_kubeconfig_file)) poll_files();
    listener.on_cluster(kManagerCluster);
  }

  void poll_files() {
    file_poll = environment.clock.after(kFilePollInterval, [this] {
      if (!ready) return;
      for (const Json& object : entries()) {
        if (has_kubeconfig_file(object)) workers.configure(kueue::MultiKueueCluster(object));
      }
      poll_files();
    });
  }

  std::vector<Watch> routing_watches() {
    const auto changed = [this](const Json& before, const Json& after) {
      const auto differs = [&](const char* field) {
        return before["metadata"][field] != after["metadata"][field];
      };
      const bool is_settled_entry =
          ready && !resyncing && after["kind"].str() == kueue::kMultiKueueClusters.kind;
      if (differs("uid") || differs("labels") || before["spec"] != after["spec"] ||
          (differs("annotations") && !is_settled_entry)) {
        resync_soon();
      } else if (differs("annotations")) {
        settings_changed(after);
      } else {
        listener.on_object({after["kind"].str(), kube::key(after)});
      }
    };
    std::vector<Watch> watches;
    for (const auto* resource :
         {&kueue::kAdmissionChecks, &kueue::kMultiKueueConfigs, &kueue::kMultiKueueClusters}) {
      watches.push_back({resource->kind, *resource, {}, changed, {}, true});
    }
    const auto secret_changed = [this](const Json& before, const Json& after) {
      if (before["data"] != after["data"] || !before || !after) access_changed(after ? after : before);
    };
    const auto trim = [](const Json& secret) {
      return metadata_only(secret, {}).set({"data", "kubeconfig"}, secret["data"]["kubeconfig"]);
    };
    watches.push_back(
        {kKubeconfigsWatch, kube::kSecrets, {environment.options.kueue_namespace}, secret_changed, trim});
    if (environment.options.access_providers.items().empty()) return watches;
    const auto profile_changed = [this](const Json& before, const Json& after) {
      if (before["status"] != after["status"] || !before || !after) access_changed(after ? after : before);
    };
    // Only the versions that discovery finds are watched.
    for (const kube::Resource& version : kueue::kClusterProfiles)
      watches.push_back({version.api_version(),
                         version,
                         {environment.options.kueue_namespace},
                         profile_changed,
                         trim_profile});
    return watches;
  }

  std::vector<Watch> manager_watches() {
    std::vector<Watch> watches =
        queue_watches(manager, std::bind_front(&State::queues_changed, this, kManagerCluster), [] {});
    std::ranges::move(routing_watches(), std::back_inserter(watches));
    const auto workload_changed = [this](const Json& before, const Json& after) {
      sizes.update(kueue::Workload(before), kueue::Workload(after));
      census.update(kueue::Workload(before), kueue::Workload(after));
      // A service that scales all day leaves thousands of such slices behind.
      const bool is_history = kueue::Workload(after).is_replaced();
      is_history ? index.workload_changed(after, nullptr) : index.workload_changed(before, after);
    };
    watches.push_back({kueue::kWorkloads.kind, kueue::kWorkloads, {}, workload_changed, trim_workload, true});
    for (const adapter::Kind& kind : environment.options.kinds) {
      const auto changed = [this, &kind](const Json& before, const Json& after) {
        const bool had_hosts = index.has_jobs_with_hosts();
        index.job_changed(kind, before, after);
        if (!after && ready) index.job_deleted(kind, before);
        finished_job_changed(kind, before, after);
        if (!had_hosts && index.has_jobs_with_hosts()) workers.watch_hosts();
      };
      watches.push_back({kind.name(), kind.resource, {}, changed, [this, &kind](const Json& job) {
                           return trim_job(kind, environment.options, job);
                         }});
    }
    const auto source_changed = [this](const Json& before, const Json& after) {
      index.source_changed(after ? after : before);
    };
    const kube::Selection labelled{.labels = std::string(kCopyLabel) + "=true"};
    for (const auto* resource : {&kube::kConfigMaps, &kube::kSecrets})
      watches.push_back({resource->kind, *resource, labelled, source_changed});
    watches.push_back(snapshots_watch(std::string(kSnapshotLabel), source_changed));
    return watches;
  }

  ClusterCache* cache_of(const std::string& cluster) {
    if (cluster == kManagerCluster) return cache.get();
    const Worker* worker = workers.find(cluster);
    return worker == nullptr ? nullptr : worker->cache();
  }

  // A manager that is restored into a new cluster has a new identity, but a job's record still names its
  // copies.
  static bool is_recorded_in(const Json& job, const Json& copy) {
    const auto attempt = attempt_of(job) ? attempt_of(job) : inherited_attempt(job);
    return attempt && attempt->owns(copy);
  }

  void add_copies(const ObjectRef& ref, std::vector<Copy>& copies, const Json& job = {}) {
    for (const Target& target : index.of(ref).copies) {
      const Worker& worker = *workers.find(target.cluster);
      if (!worker.cluster().has_synced(target.kind)) continue;
      Json object = worker.cache()->get(target.kind, target.key);
      if (is_foreign(object, manager) && !is_recorded_in(job, object)) continue;
      // Two entries may lead to one cluster, and each looks after what was made through it.
      const Worker* maker = workers.find(kube::annotation(object, kClusterAnnotation));
      if (maker != nullptr && maker != &worker && maker->cache() != nullptr &&
          !worker.cluster().is_known_to_differ(maker->cluster().identity))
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
    self->resync_soon();
  };
  state->cache = std::make_unique<ClusterCache>(
      environment, state->schemas, state->manager, std::move(*client), state->manager_watches(),
      ClusterCache::Listener{on_update, [self] { self->listener.on_disconnect(kManagerCluster); }});
  return std::unique_ptr<Fleet>(new Fleet(std::move(state)));
}

Fleet::Fleet(std::unique_ptr<State> state) : state_(std::move(state)) {}
Fleet::~Fleet() = default;

// While a change to the routes is still to be applied, a job could be mistaken for none of ours.
bool Fleet::ready() const { return state_->ready && !state_->resyncing; }

bool Fleet::is_listing_jobs() const { return !state_->resyncing && state_->is_listing_jobs(); }

Instant Fleet::ready_since() const { return state_->ready_since; }

bool Fleet::settled() const {
  return ready() && std::ranges::none_of(state_->workers.listed(), [&](const Cluster* worker) {
           return worker->connecting() || (state_->index.has_jobs_with_hosts() && worker->active() &&
                                           worker->hosts_informer.is_loading());
         });
}

const Cluster& Fleet::manager() const { return state_->manager; }
std::vector<const Cluster*> Fleet::workers() const { return state_->workers.listed(); }
const Cluster& Fleet::worker(const std::string& name) const { return state_->workers.cluster(name); }
bool Fleet::has_job(const ObjectRef& workload) const { return state_->index.resolve(workload) != workload; }
bool Fleet::has_copies(const ObjectRef& ref) const { return !state_->index.of(ref).copies.empty(); }
const Routes& Fleet::routes() const { return state_->routes; }
const Census& Fleet::census() const { return state_->census; }

kube::Api* Fleet::api(const std::string& cluster) const {
  ClusterCache* cache = state_->cache_of(cluster);
  return cache == nullptr ? nullptr : &cache->api();
}

std::optional<kubeconfig::Connection> Fleet::connection(const std::string& worker) const {
  const Worker* found = state_->workers.find(worker);
  return found == nullptr ? std::nullopt : found->access().connection;
}

std::vector<ObjectRef> Fleet::objects() const {
  std::vector<ObjectRef> refs;
  for (const auto& [ref, links] : state_->index.all()) refs.push_back(state_->index.resolve(ref));
  const auto add_all = [&](const std::string& kind) {
    const kube::Informer* informer = state_->cache->informer(kind);
    for (kube::Key& key : informer == nullptr ? std::vector<kube::Key>{} : informer->keys()) {
      ObjectRef ref{kind, std::move(key)};
      if (!state_->index.all().contains(ref)) refs.push_back(std::move(ref));
    }
  };
  for (const adapter::Kind& kind : state_->environment.options.kinds) add_all(kind.name());
  add_all(kueue::kAdmissionChecks.kind);
  add_all(kueue::kMultiKueueClusters.kind);
  return refs;
}

std::vector<ObjectRef> Fleet::objects_with_copies_on(const std::string& cluster) const {
  std::vector<ObjectRef> refs;
  for (const auto& [ref, links] : state_->index.all()) {
    if (std::ranges::count(links.copies, cluster, &Target::cluster) > 0)
      refs.push_back(state_->index.resolve(ref));
  }
  return refs;
}

std::vector<ObjectRef> Fleet::possible_orphans() const {
  std::vector<ObjectRef> refs;
  for (const auto& [ref, links] : state_->index.all()) {
    if (!links.copies.empty() && links.workloads.empty()) refs.push_back(state_->index.resolve(ref));
  }
  return refs;
}

std::vector<Copy> Fleet::stuck_copies() const {
  std::vector<Copy> copies;
  for (const auto& [ref, links] : state_->index.all()) state_->add_copies(ref, copies);
  const WallTime now = state_->environment.clock.wall();
  std::erase_if(copies, [&](const Copy& copy) { return !is_stuck(copy.object, now); });
  return copies;
}

std::vector<Copy> Fleet::unneeded_copies(const ObjectRef& source) const {
  std::vector<Copy> copies;
  state_->add_copies(source, copies);
  std::erase_if(copies, [&](const Copy& copy) {
    // A job of a kind that cannot be seen just now may need it.
    const auto is_unseen = [&](const adapter::Kind& kind) {
      const InformerStatus* status = copy.cluster->informer(kind.name());
      return status != nullptr && !status->synced && !status->forbidden;
    };
    return state_->index.is_needed(source, copy.cluster->name) ||
           std::ranges::any_of(state_->environment.options.kinds, is_unseen);
  });
  return copies;
}

std::optional<Rank> Fleet::rank(const ObjectRef& ref) const {
  const Index::Links& links = state_->index.of(ref);
  if (!links.copies.empty() || ref.key.ns.empty()) return std::nullopt;
  return links.rank;
}

Observed Fleet::observe(const ObjectRef& ref) const {
  State* state = state_.get();
  const Options& options = state->environment.options;
  Observed observed{.options = &options,
                    .now = state->environment.clock.now(),
                    .wall = state->environment.clock.wall(),
                    .watching_since = state->ready_since,
                    .ref = ref,
                    .kind = options.kind(ref.kind),
                    .manager = &state->manager,
                    .routes = &state->routes,
                    .sizes = &state->sizes};
  if (observed.kind != nullptr) observed.job = state->cache->get(ref.kind, ref.key);
  state->add_copies(ref, observed.copies, observed.job);
  observed.resubmitted = state->index.is_resubmitted(ref, observed.job);
  observed.removed_record = state->index.removed_record(ref);
  observed.last_decided = state->index.of(ref).last_decided;
  for (const std::string& name : state->index.of(ref).workloads) {
    const kube::Key key{ref.key.ns, name};
    kueue::Workload workload(state->cache->get(kueue::kWorkloads.kind, key));
    const bool its_own = !observed.job || kube::controller(workload)["uid"].str() == kube::uid(observed.job);
    if (its_own && workload.supersedes(observed.workload)) observed.workload = std::move(workload);
    if (observed.kind != nullptr) state->add_copies({kueue::kWorkloads.kind, key}, observed.copies);
  }
  observed.cluster = [state](const std::string& name) { return &state->workers.cluster(name); };
  observed.on_manager = [state, ns = ref.key.ns](const std::string& of_kind, const std::string& name) {
    return state->cache->get(of_kind, {ns, name});
  };
  observed.on_cluster = [state, ns = ref.key.ns](const Cluster& worker, const std::string& of_kind,
                                                 const std::string& name) {
    const ClusterCache* cache = state->cache_of(worker.name);
    return cache == nullptr ? Json() : cache->get(of_kind, {ns, name});
  };
  return observed;
}

Json Fleet::get(const Target& target) const {
  const ClusterCache* cache = state_->cache_of(target.cluster);
  return cache == nullptr ? Json() : cache->get(target.kind, target.key);
}

void Fleet::assume(const std::string& cluster, const kube::Request& request, const kube::Reply& reply) {
  if (ClusterCache* cache = state_->cache_of(cluster)) cache->assume(request, reply);
}

QuotaCache* Fleet::quota(const std::string& cluster) {
  Worker* worker = state_->workers.find(cluster);
  return worker == nullptr ? nullptr : &worker->quota();
}

}  // namespace rayferry::dispatcher
