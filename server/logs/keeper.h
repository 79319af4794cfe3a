#pragma once

#include <deque>

#include "server/logs/budget.h"
#include "server/logs/source.h"

namespace rayferry::server {

// Reads the tails of logs that go with their Ray cluster while it can, and saves each on its copy once that
// has finished. It remembers nothing of a job after that.
class TailKeeper {
 public:
  struct Hooks {
    std::function<kube::Api*(const std::string& worker)>
        api_of;  // It returns null if there is no connection.
    std::function<bool()> leading;
    std::function<bool(const Json& copy)> is_ours;
  };

  TailKeeper(Clock& clock, const dispatcher::Options& options, Hooks hooks)
      : clock_(clock), options_(options), hooks_(std::move(hooks)) {}
  TailKeeper(const TailKeeper&) = delete;
  TailKeeper& operator=(const TailKeeper&) = delete;

  // Call this for each decision about a job.
  void notice(const dispatcher::Observed& observed);
  // Returns how many jobs are remembered.
  std::size_t size() const { return jobs_.size(); }

 private:
  enum class Stage { kRunning, kDecided, kOver };
  enum class Activity { kResting, kQueued, kReading, kSaving };
  struct Job {
    kube::Key key;
    std::string worker;
    Json copy;  // This holds only the fields that identify the copy and its pods.
    adapter::LogSource source;
    Stage stage = Stage::kRunning;
    bool succeeded = false;

    Activity activity = Activity::kResting;
    Stage stage_of_read = Stage::kRunning;
    int reads = 0;
    int saves = 0;
    LogTail incoming;
    std::string packed;  // This is the best tail so far, if there is one.
    Handle request;
    Handle timer;
  };
  // Each worker has its own queue, so that a slow worker holds up no other.
  struct WorkerQueue {
    explicit WorkerQueue(const Hooks& hooks) : budget(hooks.is_ours) {}
    std::deque<kube::Key> queue;  // It may also name jobs that are no longer queued.
    std::set<kube::Key> reading;
    TailBudget budget;
  };

  WorkerQueue& queue_of(const std::string& worker) {
    return queues_.try_emplace(worker, hooks_).first->second;
  }
  void enqueue(Job& job);
  void start_reads(const std::string& worker);
  void read(Job& job);
  void read_pod(Job& job, kube::Api& api, const Json& pod);
  void read_dashboard(Job& job, kube::Api& api, const http::Headers& token);
  void end_read(Job& job, bool succeeded);
  void hold(Job& job, LogTail tail);
  void save(Job& job);
  void forget(const kube::Key& key);

  Clock& clock_;
  const dispatcher::Options& options_;
  Hooks hooks_;
  std::map<std::string, WorkerQueue> queues_;
  std::map<kube::Key, Job> jobs_;
  std::size_t held_bytes_ = 0;
};

}  // namespace rayferry::server
