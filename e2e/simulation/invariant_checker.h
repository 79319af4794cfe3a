#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "e2e/simulation/world.h"

namespace rayferry::simulation {

// This is the name of a second manager, which shares the workers and has the same origin.
inline const std::string kOtherManager = "another-manager";

// True if the job runs until it is deleted.
bool is_endless(const Json& job);
// True if the job's annotations allow that worker.
bool may_use(const Json& job, const std::string& worker);

// The invariant checker compares every commit and every execution in a world with docs/promises.md. It goes
// by what is true on the clusters, and not by what the dispatcher believes. It must be created before the
// first process and the first job.
class InvariantChecker {
 public:
  explicit InvariantChecker(World& world);
  InvariantChecker(const InvariantChecker&) = delete;
  InvariantChecker& operator=(const InvariantChecker&) = delete;

  // Returns the first violation of promise 1, 2 or 4, or an empty string if there has been none.
  const std::string& violation() const { return violation_; }
  // Returns something that has yet to happen once the faults have stopped, or an empty string if the world
  // has settled.
  std::string unmet_promise() const;

  // Allows one more attempt, because somebody has interfered with this job, Workload or copy.
  void allow_restart(const Json& object);
  // True if rayferry made the object. A RayCluster that only inherits a copy's labels does not count.
  bool is_copy(const Json& object) const;

 private:
  struct Copy {
    std::string cluster;
    Instant created;
    bool started = false;
    Json result;              // This is the copy as it was when it first showed a final status.
    std::set<bool> outcomes;  // These are the decided ones that it has shown; true stands for success.
  };
  struct Job {
    Json object;  // This is the job as it was submitted.
    int allowed_restarts = 0;
    std::int64_t largest_reservation = 0;  // The manager has never had quota for more of its elastic pods.
    bool decided = false;                  // The manager has shown its outcome.
    std::map<std::string, Copy> copies;    // The key is a UID.
  };
  // This tracks how long one process has had no successful reply from one worker.
  struct Contact {
    Handle timer;
    bool past_timeout = false;
  };

  void track_contacts(Process& process);
  void on_commit(const std::string& cluster, const memory::Change& change);
  void transfer_copy(const Json& copy, Job& successor);
  void check_write(const std::string& cluster, const memory::Change& change);
  void check_result(const Job& job, const Json& mirrored);
  void check_reservation(const Json& slice);
  void check_start(const Execution& execution);
  void report(std::string violation);

  // Returns the UID of the manager's job that this job, Workload or copy stands for.
  const std::string& job_uid(const Json& object) const;
  // True if promises 1 and 2 are waived for the copy, because its worker was lost and the job or the options
  // ask for a new attempt in that case.
  bool may_be_given_up(const Job& job, const Copy& copy) const;

  std::string unmet_for(const Job& job) const;
  std::string unmet_for_running(const Json& job, const Execution& execution) const;
  std::string unmet_for_size(const Json& job, const Execution& execution) const;
  std::string unmet_for_waiting(const Json& job) const;
  std::string unmet_for_selector_job(const Json& job) const;
  bool is_needed(const memory::Cluster& cluster, const Json& copy) const;
  // Returns the job as the manager has it now, or null if it has been deleted.
  Json current(const std::string& job_uid) const;
  const Execution* running(const std::string& job_uid) const;
  // Returns the CPUs that the queue has left for the job, beside the endless jobs that run on `cluster`. If
  // `cluster` is empty, all the others that hold quota on the manager count.
  std::int64_t room_for(const Json& job, const fakes::QueueSpec& queue, const std::string& cluster) const;

  World& world_;
  std::string violation_;
  std::map<std::string, Job> jobs_;                                 // The key is a UID.
  std::map<std::string, std::map<std::string, Contact>> contacts_;  // The keys are a process and a worker.
  std::map<std::string, Instant> last_lost_;                        // The key is a worker.
  std::vector<Handle> subscriptions_;
};

}  // namespace rayferry::simulation
