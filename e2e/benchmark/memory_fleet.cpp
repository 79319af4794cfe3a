#include "e2e/benchmark/memory_fleet.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "dispatcher/model/names.h"
#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/work.h"
#include "e2e/harness/fleet/fleet.h"
#include "kueue/names.h"
#include "testing/memory/faults.h"
#include "testing/memory/status.h"

namespace rayferry::benchmark {
namespace {

using adapter::kRayJobs;
using fleet::loop;
using kueue::kWorkloads;

constexpr const char* kProbe = "probe";
constexpr int kManagerSlots = 10'000'000;
constexpr std::chrono::seconds kRetryAfter = 1s;
// This allows for requests that were on their way when a 429 was sent.
constexpr Duration kGrace = 200ms;
constexpr Duration kKeptAfterEnd = 500ms;
constexpr Duration kTick = 2ms;
// This limit keeps a long step from holding up the servers.
constexpr int kJobsPerTick = 20;

bool is_about(const http::Request& request, const kube::Resource& resource) {
  return request.target.starts_with("/apis/") &&
         request.target.find("/" + resource.plural) != std::string::npos;
}

}  // namespace

MemoryFleet::MemoryFleet(int workers, int slots_per_worker)
    : tls_dir_(
          fleet::write_identity(fleet::scratch("tls"), pki::issue(authority_, "server", {}, {"127.0.0.1"}))),
      fabric_(loop()),
      manager_(kueue_network_, fabric_.add({.name = "manager", .history = 1000}), kManagerSlots, {kQueue}) {
  kubeconfig_file_ = fleet::write_file(fleet::scratch("kubeconfig"),
                                       open(manager_, [this](const auto& change) { on_manager(change); }));
  memory::ApiServer& manager = manager_.server();
  std::vector<std::string> names;
  for (int i = 1; i <= workers; ++i) {
    const std::string& name = names.emplace_back(fmt::format("w{}", i));
    MemoryCluster& worker = workers_.emplace_back(kueue_network_, fabric_.add({.name = name, .history = 100}),
                                                  slots_per_worker, std::vector<std::string>{});
    const std::string kubeconfig =
        open(worker, [this, &worker](const auto& change) { on_worker(worker, change); });
    manager.put(kube::kSecrets, fakes::kubeconfig_secret({fleet::kKueueNamespace, name}, kubeconfig));
    manager.put(kueue::kMultiKueueClusters, fakes::multikueue_cluster(name, name));
  }
  manager.put(kueue::kMultiKueueConfigs, fakes::multikueue_config(kQueue, names));
  manager.put(kueue::kAdmissionChecks,
              fakes::admission_check(kQueue, std::string(dispatcher::kOurController), kQueue));
  tick();
}

// Serves the cluster on loopback, and returns its kubeconfig.
std::string MemoryFleet::open(MemoryCluster& cluster, std::function<void(const memory::Change&)> observer) {
  Endpoint& endpoint = endpoints_.emplace_back();
  endpoint.observer =
      cluster.server().observe([this, observer = std::move(observer)](const memory::Change& change) {
        if (change.resource != kRayJobs && change.resource != kWorkloads) return;
        if (change.writer == "rayferry") ++tally.changes;
        observer(change);
      });
  endpoint.listener = std::make_unique<http::testing::Http2Server>(
      loop(), 0,
      http::Listen{"", tls_dir_, [](const auto& head) { return contains(head.target, "/proxy/"); }},
      [this, &cluster, &endpoint](const auto& request, auto responder) {
        receive(cluster, endpoint, request, std::move(responder));
      });
  const std::string url = fmt::format("https://127.0.0.1:{}", endpoint.listener->port());
  // The token is as long as a ServiceAccount's.
  const Json user = Json().set("token", std::string(900, 't'));
  return fleet::make_kubeconfig(cluster.server().name(), url, authority_.certificate, user).dump();
}

void MemoryFleet::receive(MemoryCluster& cluster, Endpoint& endpoint, const http::Request& request,
                          std::shared_ptr<http::Responder> responder) {
  if (intercept && intercept(request, responder)) return;
  if (is_about(request, kube::kEvents)) ++tally.events;
  if ((is_about(request, kWorkloads) || is_about(request, kRayJobs)) && !memory::is_watch(request)) {
    ++(request.method == "GET" ? tally.reads : tally.writes);
  }
  if (endpoint.conduct == Conduct::kWell)
    return cluster.server().handle(request, std::move(responder), "rayferry");

  if (endpoint.conduct == Conduct::kHanging) return endpoint.unanswered.push_back(std::move(responder));
  if (endpoint.conduct == Conduct::kFailing) return responder->send({502});
  // A Retry-After binds requests with the same verb for the same resource.
  const std::string path(cut(request.target, "?").first);
  const std::vector<std::string> steps = split(path, '/');
  const auto scope = std::ranges::find(steps, "namespaces");
  const std::string resource = steps.end() - scope > 2 ? scope[2] : path;
  Instant& throttled_at =
      endpoint.throttled_at[(memory::is_watch(request) ? "WATCH" : request.method) + resource];
  const Duration since = loop().now() - throttled_at;
  if (since >= kRetryAfter) throttled_at = loop().now();
  if (since > kGrace && since < kRetryAfter) ++tally.too_early;
  ++tally.throttled;
  http::Response refusal = memory::to_response(memory::failure(429, "TooManyRequests", "try again later"));
  refusal.headers.emplace_back("Retry-After", std::to_string(kRetryAfter.count()));
  responder->send(std::move(refusal));
}

void MemoryFleet::set_conduct(int count, Conduct conduct) {
  std::for_each(endpoints_.begin() + 1, endpoints_.begin() + 1 + count, [&](Endpoint& endpoint) {
    endpoint.conduct = conduct;
    if (conduct == Conduct::kFailing) endpoint.listener->hang_up();
  });
  misbehaving_.clear();
  for (int i = 1; i <= count && conduct != Conduct::kWell; ++i) misbehaving_.insert(fmt::format("w{}", i));
}

std::vector<double> MemoryFleet::untroubled_lives_ms() const {
  std::vector<double> all = tally.lives_ms;
  for (const auto& [name, life] : lives_) {
    if (!life.troubled && !life.ended) all.push_back(ms(loop().now() - life.submitted));
  }
  return all;
}

void MemoryFleet::submit() {
  const std::string name = fmt::format("job-{:06}", ++submitted_);
  lives_[name] = {loop().now()};
  manager_.submit(sample_job(name, kQueue));
}

int MemoryFleet::waiting() const {
  return static_cast<int>(
      std::ranges::count_if(lives_, [](const auto& one) { return one.second.worker == nullptr; }));
}

int MemoryFleet::most_connections() const {
  std::size_t most = 0;
  std::for_each(endpoints_.begin() + 1, endpoints_.end(),
                [&](const Endpoint& endpoint) { most = std::max(most, endpoint.listener->connections()); });
  return static_cast<int>(most);
}

void MemoryFleet::release_one() {
  if (kept_running_.empty()) return;
  running_.push_back(kept_running_.front());
  kept_running_.pop_front();
}

void MemoryFleet::delete_one() {
  if (!lives_.empty()) manager_.remove(lives_.extract(std::prev(lives_.end())).key());
  kept_running_.clear();
  running_.clear();
  ended_.clear();
}

void MemoryFleet::on_manager(const memory::Change& change) {
  if (change.resource == kWorkloads) workloads_ += (change.after ? 1 : 0) - (change.before ? 1 : 0);
  if (change.writer != "rayferry") return;
  const std::string job = job_name(change.after);
  if (job == kProbe && change.resource == kRayJobs) on_probe(change.after);
  const auto life = lives_.find(job);
  if (life == lives_.end()) return;
  if (!std::exchange(life->second.answered, true)) ++tally.answered;
  for (const Json& nominee : change.after["status"]["nominatedClusterNames"].items()) {
    if (misbehaving_.contains(nominee.str())) life->second.troubled = true;
  }
  const std::string& state = state_of(change.after);
  if (state == state_of(change.before)) return;
  if (state == "Running") (held_ ? kept_running_ : running_).push_back(job);
  life->second.complete = state == "Complete";
  end_if_over(job);
}

void MemoryFleet::on_worker(MemoryCluster& worker, const memory::Change& change) {
  if (change.resource == kRayJobs && change.before["spec"]["suspend"].boolean() && change.after &&
      !change.after["spec"]["suspend"].boolean()) {
    // An observer must not write, so the status follows in the next turn of the loop.
    if (starting_.empty()) next_starts_ = loop().after(0s, [this] { report_starts(); });
    starting_.emplace_back(&worker, kube::name(change.after));
  }
  if (change.before && change.after) return;
  const auto life = lives_.find(job_name(change.after ? change.after : change.before));
  if (life == lives_.end()) return;
  life->second.copies += change.after ? 1 : -1;
  if (change.after && change.resource == kRayJobs) {
    if (std::exchange(life->second.worker, &worker) != nullptr) {
      throw std::runtime_error(life->first + " was started twice");
    }
    ++tally.dispatched;
  }
  end_if_over(life->first);
}

void MemoryFleet::report_starts() {
  for (const auto& start : std::exchange(starting_, {})) {
    const std::string& job = start.second;
    start.first->change_status(job, [&](const Json&) { return running_status(job, loop().wall()); });
  }
}

void MemoryFleet::end_if_over(const std::string& job) {
  Life& life = lives_.at(job);
  if (life.copies > 0 || !std::exchange(life.complete, false)) return;
  ++tally.ended;
  life.ended = true;
  if (!life.troubled) tally.lives_ms.push_back(ms(loop().now() - life.submitted));
  ended_.emplace_back(loop().now(), job);
}

void MemoryFleet::tick() {
  if (!held_) release_one();
  for (int i = 0; i < kJobsPerTick && !running_.empty(); ++i, running_.pop_front()) {
    lives_.at(running_.front()).worker->change_status(running_.front(), [](const Json& status) {
      return complete_status(status, loop().wall());
    });
  }
  const Instant expiry = loop().now() - kKeptAfterEnd;
  for (int i = 0; i < kJobsPerTick && !ended_.empty() && ended_.front().first < expiry;
       ++i, ended_.pop_front()) {
    manager_.remove(ended_.front().second);
    lives_.erase(ended_.front().second);
  }
  tick_ = loop().after(kTick, [this] { tick(); });
}

void MemoryFleet::submit_probe() {
  const std::string& worker = workers_.back().server().name();
  manager_.submit(sample_job(kProbe, kQueue).set({"metadata", "annotations", dispatcher::kClusters}, worker));
}

void MemoryFleet::change_probe() {
  probe_changes_[++probe_count_] = loop().now();
  workers_.back().change_status(
      kProbe, [&](Json status) { return status.set("message", std::to_string(probe_count_)); });
}

// A change that was overtaken counts as mirrored when its successor is.
void MemoryFleet::on_probe(const Json& job) {
  state_of_probe_ = state_of(job);
  const std::int64_t count = parse_integer(job["status"]["message"].str()).value_or(0);
  while (!probe_changes_.empty() && probe_changes_.begin()->first <= count) {
    tally.mirror_ms.push_back(ms(loop().now() - probe_changes_.extract(probe_changes_.begin()).mapped()));
  }
}

}  // namespace rayferry::benchmark
