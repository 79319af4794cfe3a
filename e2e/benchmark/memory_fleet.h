#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "e2e/benchmark/memory_cluster.h"
#include "testing/http2/server.h"
#include "testing/pki.h"

namespace rayferry::benchmark {

// What has happened since the tally was last reset.
struct Tally {
  int reads = 0;    // These are the reads of Workloads and RayJobs, other than watches.
  int writes = 0;   // These are the writes of Workloads and RayJobs.
  int changes = 0;  // These are the writes that took effect.
  int events = 0;
  int throttled = 0;  // These requests were answered with 429.
  int too_early = 0;  // These requests came before a Retry-After was over.
  int answered = 0;   // rayferry has placed these jobs, or has said why they wait.
  int dispatched = 0;
  int ended = 0;                  // These jobs are Complete on the manager, and have no copy left.
  std::vector<double> lives_ms;   // This leaves out the jobs that were offered to a misbehaving worker.
  std::vector<double> mirror_ms;  // There is one entry for each change to the probe's status.
};

// A manager and workers in memory, each behind TLS on loopback. A copy is reported as Running once its Kueue
// has resumed it, and as Complete once the manager shows it Running. The job is deleted soon after that.
// The fake KubeRay is not used here, since its pods and Ray clusters would cost more CPU than rayferry does.
class MemoryFleet {
 public:
  enum class Conduct { kWell, kThrottling, kHanging, kFailing };

  MemoryFleet(int workers, int slots_per_worker);

  const std::string& kubeconfig_file() const { return kubeconfig_file_; }
  MemoryCluster& manager() { return manager_; }
  const pki::Identity& authority() const { return authority_; }
  const std::string& tls_dir() const { return tls_dir_; }
  std::list<MemoryCluster>& workers() { return workers_; }
  Tally tally;
  // This may answer a request in a cluster's place, and returns whether it has.
  std::function<bool(const http::Request&, const std::shared_ptr<http::Responder>&)> intercept;

  void submit();
  // Counts the jobs that have not been deleted yet.
  std::size_t jobs() const { return lives_.size(); }
  // Counts those that have no job copy yet.
  int waiting() const;
  // Counts the manager's Workloads.
  int workloads() const { return workloads_; }
  // Returns the most connections that are open to any one worker.
  int most_connections() const;
  // While the fleet is held, no job completes. Afterwards the held jobs complete one by one.
  void hold(bool held) { held_ = held; }
  // Lets the job that has been held longest complete.
  void release_one();
  // Deletes the youngest job, whatever its state is. The fleet must be held.
  void delete_one();
  // Sets the conduct of the first `count` workers, which win ties in placement.
  void set_conduct(int count, Conduct conduct);
  // Returns the tally's lives, and the ages of such jobs that have not ended yet.
  std::vector<double> untroubled_lives_ms() const;

  // The probe is one more job, on the last worker, that never completes.
  void submit_probe();
  bool probe_runs() const { return state_of_probe_ == "Running"; }
  void change_probe();
  bool probe_mirrored() const { return probe_changes_.empty(); }

 private:
  struct Endpoint {
    std::unique_ptr<http::testing::Http2Server> listener;
    Conduct conduct = Conduct::kWell;
    std::map<std::string, Instant> throttled_at;
    std::vector<std::shared_ptr<http::Responder>> unanswered;
    Handle observer;
  };
  struct Life {
    Instant submitted;
    MemoryCluster* worker = nullptr;
    int copies = 0;
    bool answered = false;
    bool troubled = false;
    bool ended = false;
    bool complete = false;
  };

  std::string open(MemoryCluster& cluster, std::function<void(const memory::Change&)> observer);
  void receive(MemoryCluster& cluster, Endpoint& endpoint, const http::Request& request,
               std::shared_ptr<http::Responder> responder);
  void on_manager(const memory::Change& change);
  void on_worker(MemoryCluster& worker, const memory::Change& change);
  void on_probe(const Json& job);
  void report_starts();
  void end_if_over(const std::string& job);
  void tick();

  pki::Identity authority_ = pki::make_authority("benchmark");
  std::string tls_dir_;
  memory::Fabric fabric_;
  memory::Network kueue_network_{fabric_, "kueue"};
  MemoryCluster manager_;
  std::list<MemoryCluster> workers_;
  std::deque<Endpoint> endpoints_;  // The manager's comes first.
  std::string kubeconfig_file_;

  int submitted_ = 0;
  int workloads_ = 0;
  std::map<std::string, Life> lives_;
  std::set<std::string> misbehaving_;
  bool held_ = false;
  std::deque<std::pair<MemoryCluster*, std::string>> starting_;
  std::deque<std::string> running_;
  std::deque<std::string> kept_running_;
  std::deque<std::pair<Instant, std::string>> ended_;
  Handle tick_, next_starts_;

  std::string state_of_probe_;
  int probe_count_ = 0;
  std::map<std::int64_t, Instant> probe_changes_;  // These have not been mirrored yet.
};

}  // namespace rayferry::benchmark
