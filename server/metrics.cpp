#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "dispatcher/model/capacity.h"

namespace rayferry::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;
using prometheus::Labels;

// Prometheus drops an empty label, and no MultiKueueCluster can have this name.
std::string cluster_label(const std::string& cluster) { return cluster.empty() ? "(manager)" : cluster; }

const Histogram::BucketBoundaries kSeconds{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
                                           1,     2.5,  10,    60,   600, 3600};

auto& gauge_in(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

// These are the figures of `rayferry status`. Prometheus itself sets the label "namespace", to that of the
// pod.
void add_overview(prometheus::Registry& registry, const dispatcher::Fleet& fleet, WallTime now) {
  auto& jobs = gauge_in(registry, "rayferry_queue_jobs", "Jobs in a LocalQueue that leads to workers.");
  auto& waits = gauge_in(registry, "rayferry_queue_longest_wait_seconds",
                         "How long the job that has waited longest in a LocalQueue has waited.");
  for (const auto& [key, load] : fleet.census().by_queue(fleet.manager(), fleet.routes(), now)) {
    Labels labels{{"queue_namespace", key.ns}, {"queue", key.name}};
    waits.Add(labels, std::chrono::duration<double>(load.longest_wait).count());
    for (const auto& [state, count] :
         {std::pair("running", load.running), {"waiting", load.waiting}, {"stuck", load.stuck}}) {
      labels["state"] = state;
      jobs.Add(labels, count);
    }
  }
  auto& nominal =
      gauge_in(registry, "rayferry_quota_nominal", "A worker's quota that the manager's jobs can reach.");
  auto& used = gauge_in(registry, "rayferry_quota_used", "How much of that quota is reserved.");
  const auto real = [](kube::Quantity quantity) {
    return static_cast<double>(quantity) / static_cast<double>(kube::kOne);
  };
  for (const auto* worker : fleet.workers()) {
    for (const auto& [key, use] :
         quota_in_use(*worker, needed_queues(fleet.manager(), fleet.routes(), *worker))) {
      const Labels labels{{"cluster", worker->name}, {"flavor", key.first}, {"resource", key.second}};
      nominal.Add(labels, real(use.quota));
      used.Add(labels, real(use.used));
    }
  }
}

// The gauges are made anew for each scrape, so they are never stale.
std::vector<prometheus::MetricFamily> gauges(const dispatcher::Controller* controller, WallTime now) {
  prometheus::Registry registry;
  const auto gauge = std::bind_front(gauge_in, std::ref(registry));
  gauge("rayferry_build_info", "Always 1.").Add({{"version", RAYFERRY_VERSION}}, 1);
  const bool leading = controller != nullptr && controller->leading();
  gauge("rayferry_leader", "Whether this process is the one that acts.").Add({}, leading ? 1 : 0);
  if (controller == nullptr) return registry.Collect();

  auto& active = gauge("rayferry_cluster_active", "Whether the cluster can be reached and used.");
  auto clusters = controller->fleet().workers();
  clusters.push_back(&controller->fleet().manager());
  for (const auto* cluster : clusters) {
    active.Add({{"cluster", cluster_label(cluster->name)}}, cluster->active() ? 1 : 0);
  }
  auto& stuck =
      gauge("rayferry_stuck_copies", "Copies whose deletion a finalizer has held up for 30 seconds.");
  for (const auto* worker : controller->fleet().workers()) stuck.Add({{"cluster", worker->name}});
  for (const auto& copy : controller->fleet().stuck_copies())
    stuck.Add({{"cluster", copy.cluster->name}}).Increment();
  if (!leading) return registry.Collect();

  auto& waiting =
      gauge("rayferry_waiting_jobs", "Jobs that Kueue has handed over, and that wait for a worker.");
  for (const auto& [reason, jobs] : controller->waiting())
    waiting.Add({{"reason", std::string(reason)}}, jobs);
  auto& stranded =
      gauge("rayferry_stranded_jobs", "Jobs whose worker is unreachable, and may still run them.");
  for (const auto& [cluster, jobs] : controller->stranded()) stranded.Add({{"cluster", cluster}}, jobs);
  for (const auto* worker : controller->fleet().workers()) stranded.Add({{"cluster", worker->name}});
  if (controller->fleet().ready()) add_overview(registry, controller->fleet(), now);
  return registry.Collect();
}

}  // namespace

struct Metrics::State {
  Family<Counter>& counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Family<Histogram>& histogram(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  template <typename T, typename... Args>
  T& series(Family<T>& family, const Labels& labels, const Args&... args) {
    const bool known = family.Has(labels);
    T& metric = family.Add(labels, args...);
    if (!known) removers.emplace_back(labels, [&family, &metric] { family.Remove(&metric); });
    return metric;
  }

  void remove_stale_series(const dispatcher::Fleet& fleet) {
    std::map<std::string, std::set<std::string>> present{{"cluster", {cluster_label("")}},
                                                         {"cluster_queue", {}}};
    for (const auto* worker : fleet.workers()) present["cluster"].insert(worker->name);
    for (const auto* queue : fleet.manager().quota.cluster_queues())
      present["cluster_queue"].insert(queue->name);
    std::erase_if(removers, [&](const auto& entry) {
      const auto& [labels, remove] = entry;
      const bool stale = std::ranges::any_of(labels, [&](const auto& label) {
        return present.contains(label.first) && !present[label.first].contains(label.second);
      });
      if (stale) remove();
      return stale;
    });
  }

  std::string role;  // Kueue gives its two counters this label.
  prometheus::Registry registry;
  std::vector<std::pair<Labels, std::function<void()>>> removers;

  Family<Counter>& dispatched = counter("multikueue_workloads_dispatched_total", "Workload copies created.");
  Family<Counter>& admitted = counter("multikueue_workloads_admitted_total", "Admissions by a worker.");
  Family<Counter>& retries = counter("rayferry_retries_total", "Jobs sent back to the manager's queue.");
  Family<Counter>& requests =
      counter("rayferry_api_requests_total", "Requests to API servers. Code 0 stands for no answer.");
  Family<Histogram>& dispatch =
      histogram("rayferry_dispatch_duration_seconds", "From when a job can be placed until its copy exists.");
  Family<Histogram>& mirror = histogram("rayferry_mirror_duration_seconds",
                                        "From seeing a copy's new status until the manager has it.");
};

Metrics::Metrics(bool leader_elect) : state_(std::make_unique<State>()) {
  state_->role = leader_elect ? "leader" : "standalone";
}

Metrics::~Metrics() = default;

void Metrics::count(const dispatcher::Progress& progress) {
  using enum dispatcher::Action;
  State& s = *state_;
  const dispatcher::Action action = progress.action;
  if (action == kOffer || action == kAdmit) {
    const Labels labels{
        {"cluster", progress.worker}, {"cluster_queue", progress.cluster_queue}, {"replica_role", s.role}};
    s.series(action == kOffer ? s.dispatched : s.admitted, labels).Increment();
  } else if (action == kStart || action == kMirror) {
    s.series(action == kStart ? s.dispatch : s.mirror, {}, kSeconds)
        .Observe(std::chrono::duration<double>(progress.latency).count());
  } else if (action == kRetry) {
    s.series(s.retries, {{"cause", std::string(progress.cause)}}).Increment();
  }
}

void Metrics::count_request(const std::string& cluster, std::string_view method, int code) {
  const Labels labels{
      {"cluster", cluster_label(cluster)}, {"method", std::string(method)}, {"code", std::to_string(code)}};
  state_->series(state_->requests, labels).Increment();
}

std::string Metrics::scrape(const dispatcher::Controller* controller, WallTime now) {
  if (controller != nullptr && controller->fleet().ready()) state_->remove_stale_series(controller->fleet());
  const prometheus::TextSerializer text;
  return text.Serialize(gauges(controller, now)) + text.Serialize(state_->registry.Collect());
}

}  // namespace rayferry::server
