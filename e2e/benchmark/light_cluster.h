#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "testing/memory/api_server.h"

// In-memory clusters whose Kueue and KubeRay know one queue and one shape of job. They act on the stored
// objects directly, so each request that such a cluster gets is rayferry's.
namespace rayferry::benchmark {

inline constexpr const char* kQueue = "fleet";

class LightCluster {
 public:
  LightCluster(const LightCluster&) = delete;
  LightCluster& operator=(const LightCluster&) = delete;

  memory::ApiServer& server() { return server_; }
  // Null if there is none.
  Json get(const kube::Resource& resource, const std::string& name) const;
  // Does nothing if the object has gone.
  void change_status(const kube::Resource& resource, const std::string& name,
                     const std::function<Json(Json object)>& change);

 protected:
  LightCluster(Clock& clock, const std::string& name, int slots, std::vector<std::string> checks);
  virtual ~LightCluster() = default;
  // Called in the next turn of the loop, as a controller's watch would.
  virtual void react(const memory::Change& change) = 0;

  // Throws if it is refused.
  Json write(kube::Verb verb, const kube::Resource& resource, const Json& object,
             std::string subresource = {});
  Json reserved(Json workload) const;
  Json with(Json workload, const kube::Condition& condition) const;
  void start(const std::string& job);
  // Into the ClusterQueue's status, which lags by a second as Kueue's does.
  void publish(std::size_t reserving, std::size_t pending);

 private:
  memory::ApiServer server_;
  std::deque<memory::Change> changes_;
  std::optional<std::pair<std::size_t, std::size_t>> unpublished_;
  Handle admission_, observer_, next_turn_, publication_;
};

// Reserves quota for every job at once, and admits and finishes Workloads.
class LightManager final : public LightCluster {
 public:
  LightManager(Clock& clock, int slots);
  // A job without managedBy gets no admission check, and stays on the manager.
  void submit(Json job);
  // With its Workload.
  void remove(const std::string& job);

 private:
  void react(const memory::Change& change) override;

  std::size_t reserving_ = 0;
};

// Admits Workloads in their order while it has room, and runs their jobs until it is told to complete them.
class LightWorker final : public LightCluster {
 public:
  LightWorker(Clock& clock, const std::string& name, int slots);
  void complete(const std::string& job);

 private:
  void react(const memory::Change& change) override;
  void run(const Json& job);
  void release(const std::string& workload);
  void schedule();

  std::size_t slots_;
  std::set<std::string> admitted_;
  std::deque<std::string> pending_;
};

// The name of the job that a RayJob or Workload stands for.
std::string job_name(const Json& object);

}  // namespace rayferry::benchmark
