#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "e2e/fakes/objects.h"
#include "kube/client/api.h"

namespace rayferry::fakes {

// These annotations on a job dictate what its program and its operator do.
// The program runs for this long, such as "2s". Without this or a default, it runs until it has an outcome.
inline constexpr const char* kRunFor = "fake.rayferry.io/run-for";
// The outcome is "succeed", "fail" or "stop". It takes effect after run-for, or at once if there is none.
inline constexpr const char* kOutcome = "fake.rayferry.io/outcome";
// The job stalls at this stage until the annotation goes: "Initializing", "Suspending", "Finishing" (its
// outcome is decided, and its last pods have yet to end) or, for a RayJob, "Deleting".
inline constexpr const char* kHold = "fake.rayferry.io/hold";
// A RayJob or Job stays at the stage "Finishing" for this long, such as "2s".
inline constexpr const char* kFinishFor = "fake.rayferry.io/finish-for";
// The program ignores SIGTERM. It gets a Pod, and both go on for this long after the job is stopped: "30s".
inline constexpr const char* kGrace = "fake.rayferry.io/grace";
// Each of these lists workers, such as "w1,w2". There a RayJob, Job or JobSet stays at "Initializing", and
// has a Pod that finds no node, or whose image cannot be pulled.
inline constexpr const char* kNoNodesOn = "fake.rayferry.io/no-nodes-on";
inline constexpr const char* kNoImageOn = "fake.rayferry.io/no-image-on";
// If this is "true", the operator leaves the status to the test.
inline constexpr const char* kPaused = "fake.rayferry.io/paused";
// If this is "true", a finished RayJob deletes itself once its TTL is over.
inline constexpr const char* kDeleteSelf = "fake.rayferry.io/delete-self";

enum class Outcome { kSucceeded, kFailed, kStopped };

struct Exit {
  Outcome outcome = Outcome::kSucceeded;
  std::string message;
};

// Runs a RayJob's entrypoint, in place of the annotations.
class Runner {
 public:
  virtual ~Runner() = default;
  // The job has its status.jobId. Calls `done` once, and not before returning. The handle stops the program.
  virtual Handle run(const Json& ray_job, std::function<void(Exit)> done) = 0;
};

struct OperatorOptions {
  // A kind whose CRD is missing does not hold up the others. RayJobs and RayServices need RayClusters.
  std::vector<kube::Resource> kinds = job_kinds();
  // This applies to jobs that have neither run-for nor outcome.
  std::optional<Duration> default_run_time;
  // This is called when a job's program has really started, or the pods of a RayCluster or RayService have.
  // It is not called for children.
  std::function<void(const Json& job)> on_start;
  // This is called once for each start, with the same object, when the program has ended or been stopped.
  std::function<void(const Json& job)> on_stop;
  Runner* runner = nullptr;
};

// A fake of KubeRay and of the Job and JobSet controllers, on one cluster. Like them it ignores objects whose
// managedBy is MultiKueue. The Api must outlive it.
class Operators {
 public:
  explicit Operators(kube::Api& api, OperatorOptions options = {});
  ~Operators();
  Operators(const Operators&) = delete;
  Operators& operator=(const Operators&) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::fakes
