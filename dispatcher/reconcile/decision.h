#pragma once

#include "dispatcher/model/context.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/plan.h"
#include "dispatcher/reason/reasons.h"

namespace rayferry::dispatcher {

// A job's context, and the plan that is being made for it. A function that takes a const Context or a const
// Decision only asks questions or builds a step. Only one that takes a mutable Decision adds to the plan.
struct Decision : Context {
  using Context::Context;

  Plan plan;

  void add(Step step) { plan.steps.push_back(std::move(step)); }
  void requeue_at(WallTime time) { plan.requeue.within(time - wall); }

  // Counts the job as waiting for a worker. `wait` also reports the reason, and `wait_briefly` spares that
  // write.
  void wait(Reason reason);
  void wait_briefly(Reason reason);
  // Tells users the reason, in the check's message and in an Event, unless they have been told already.
  void report(Reason reason);
  void reject(Reason reason);
  // Records a change to the attempt that leaves its state as it is, if there is any change.
  void note(const Attempt& changed, std::string why);
  // Deactivates the Workload for now, so that it neither takes quota nor preempts. `lift_hold` undoes that.
  // With a demand, it is marked as stuck.
  void hold(const Reason& reason, const Json& demand = {});
  // The hold stays unless all of `conditions` succeed.
  void lift_hold(std::vector<Step> conditions = {});
  // Writes the status of `changed` to the job, if it differs.
  void set_job_status(const Json& changed, const std::string& worker, std::string why);

  Step write_job(Action action, const Json& changed, const std::string& worker, std::string why) const;
  Step write_record(Action action, const Attempt& changed, std::string why) const;
  Step write_workload_status(Action action, const kueue::Workload& changed, std::string why) const;
  Step write_check(Action action, kueue::CheckState state, const Reason& reason) const;
  // Each of these puts a read before `then`, which follows only if the cache was right about that object.
  Step if_job_unchanged(Step then) const;
  Step if_workload_unchanged(const kube::Key& key, Step then) const;
  Step if_copy_unchanged(const Cluster& worker, const kube::Resource& resource, const kube::Key& key,
                         const Json& cached, Step then) const;
  Step if_no_job_copy(const Cluster& worker, Step then) const;
};

Step on_worker(Action action, const Cluster& worker, kube::Request request, std::string why);
// Chains the steps, so that each follows only if the one before it has succeeded.
Step after(std::vector<Step> earlier, Step last);
Step search(const Cluster& worker, const kube::Resource& resource, const kube::Selection& selection,
            Pick pick);
// Picks the first few objects that match.
Pick matching(adapter::FieldMatcher matcher);

}  // namespace rayferry::dispatcher
