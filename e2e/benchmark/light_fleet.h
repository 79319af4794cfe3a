#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "e2e/benchmark/light_cluster.h"
#include "testing/pki.h"

namespace rayferry::benchmark {

// What has happened since the tally was last reset.
struct Tally {
  int reads = 0;    // Of Workloads and RayJobs; a watch is no read.
  int writes = 0;   // Likewise.
  int changes = 0;  // Writes that took effect.
  int events = 0;
  int throttled = 0;  // Answers with 429.
  int too_early = 0;  // Requests that came before a Retry-After was over.
  int answered = 0;   // Jobs that rayferry has placed, or has said a reason for.
  int dispatched = 0;
  int ended = 0;                  // Complete on the manager, with no copy left.
  std::vector<double> lives_ms;   // Of jobs that were never offered to a misbehaving worker.
  std::vector<double> mirror_ms;  // For each change to the probe's status.
};

// A manager and workers in memory, each behind TLS on loopback. A job completes once the manager shows it
// Running, and is deleted soon after its end.
class LightFleet {
 public:
  enum class Conduct { kWell, kThrottling, kHanging };

  LightFleet(int workers, int slots_per_worker);

  const std::string& kubeconfig_file() const { return kubeconfig_file_; }
  LightManager& manager() { return manager_; }
  std::list<LightWorker>& workers() { return workers_; }
  Tally tally;

  void submit();
  // Jobs that have not been deleted yet.
  std::size_t jobs() const { return lives_.size(); }
  // While held, no job completes. Afterwards those jobs do one by one.
  void hold(bool held);
  // Of the first `count` workers, which win ties.
  void set_conduct(int count, Conduct conduct);
  // Those of the tally, and the ages of like jobs that have not ended.
  std::vector<double> untroubled_lives_ms() const;

  // The probe is one more job, on the last worker, that never completes.
  void submit_probe();
  bool probe_runs() const { return state_of_probe_ == "Running"; }
  void change_probe();
  bool probe_mirrored() const { return probe_changes_.empty(); }

 private:
  struct Door {
    std::unique_ptr<http::Server> listener;
    Conduct conduct = Conduct::kWell;
    std::map<std::string, Instant> throttled_at;
    std::vector<std::shared_ptr<http::Responder>> unanswered;
    Handle observer;
  };
  struct Life {
    Instant submitted;
    LightWorker* worker = nullptr;
    int copies = 0;
    bool answered = false;
    bool troubled = false;
    bool ended = false;
    bool complete = false;
  };

  std::string open(LightCluster& cluster, std::function<void(const memory::Change&)> observer);
  void receive(LightCluster& cluster, Door& door, const http::Request& request,
               std::shared_ptr<http::Responder> responder);
  void on_manager(const memory::Change& change);
  void on_worker(LightWorker& worker, const memory::Change& change);
  void on_probe(const Json& job);
  void end_if_over(const std::string& job);
  void tick();

  pki::Identity authority_ = pki::make_authority("benchmark");
  std::string tls_dir_;
  LightManager manager_;
  std::list<LightWorker> workers_;
  std::deque<Door> doors_;  // The manager's comes first.
  std::string kubeconfig_file_;

  int submitted_ = 0;
  std::map<std::string, Life> lives_;
  std::set<std::string> misbehaving_;
  bool held_ = false;
  std::deque<std::string> running_;
  std::deque<std::string> kept_running_;
  std::deque<std::pair<Instant, std::string>> ended_;
  Handle tick_;

  std::string state_of_probe_;
  int probe_count_ = 0;
  std::map<std::int64_t, Instant> probe_changes_;  // Not yet mirrored.
};

}  // namespace rayferry::benchmark
