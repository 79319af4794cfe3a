#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "e2e/simulation/world.h"

namespace rayferry::simulation {

// The name of a second manager, which shares the workers and has the same origin.
inline const std::string kOtherManager = "another-manager";

// It runs until it is deleted.
bool is_endless(const Json& job);
// Whether the job's annotations allow that worker.
bool may_use(const Json& job, const std::string& worker);

// Watches every commit and every run in a world, and holds them against the promises. It knows what is true
// on the clusters, and asks the dispatcher nothing. Make it before the first process and the first job.
class Judge {
 public:
  explicit Judge(World& world);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  // The first breach of promise 1, 2 or 4; empty while there is none.
  const std::string& breach() const { return breach_; }
  // What the promises still owe, if no fault or person interferes any more; empty once all is settled.
  std::string owed() const;

  // Someone has done a thing to this job, Workload or copy that justifies one more attempt.
  void disturbed(const Json& object);
  // Made by rayferry, unlike the RayCluster that inherits a copy's labels.
  bool is_copy(const Json& object) const;

 private:
  struct Copy {
    std::string cluster;
    Instant created;
    bool started = false;
    Json result;              // The copy, when it first showed a final status.
    std::set<bool> outcomes;  // These are the decided ones that it has shown; true stands for success.
  };
  struct Job {
    Json object;  // As it was submitted.
    int disturbances = 0;
    bool decided = false;                // The manager has shown its outcome.
    std::map<std::string, Copy> copies;  // By UID.
  };
  // From one process to one worker.
  struct Silence {
    Handle timer;
    bool past_timeout = false;
  };

  void listen_to(Process& process);
  void on_commit(const std::string& cluster, const memory::Change& change);
  void hand_over(const Json& copy, Job& heir);
  void check_write(const std::string& cluster, const memory::Change& change);
  void check_result(const Job& job, const Json& mirrored);
  void check_start(const Run& run);
  void report(std::string breach);

  // The UID of the manager's job that this job, Workload or copy stands for.
  const std::string& job_uid(const Json& object) const;
  // The exception to promises 1 and 2.
  bool may_be_given_up(const Job& job, const Copy& copy) const;

  std::string owed_to(const Job& job) const;
  std::string owed_to_running(const Json& job, const Run& run) const;
  std::string owed_to_waiting(const Json& job) const;
  std::string owed_to_guest(const Json& job) const;
  bool is_needed(const memory::Cluster& cluster, const Json& copy) const;
  // Null if it has been deleted.
  Json current(const std::string& job_uid) const;
  const Run* running(const std::string& job_uid) const;
  // Beside the jobs that never end, on `cluster` or, if that is empty, on all of them.
  bool fits(const Json& job, const fakes::QueueSpec& queue, const std::string& cluster) const;

  World& world_;
  std::string breach_;
  std::map<std::string, Job> jobs_;                                 // By UID.
  std::map<std::string, std::map<std::string, Silence>> silences_;  // By process and worker.
  std::map<std::string, Instant> last_lost_;                        // By worker.
  std::vector<Handle> subscriptions_;
};

}  // namespace rayferry::simulation
