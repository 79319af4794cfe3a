#pragma once

#include <list>

#include "dispatcher/fleet/fleet.h"
#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// Carries out the steps of plans. No object has two writes under way, and a request that has failed backs off
// before it is repeated. A step that hangs holds up only the steps for the same object, and not the job's
// others.
class Executor {
 public:
  struct Hooks {
    std::function<bool()> may_write;
    // Each step that is taken on is first accepted and in the end settled, even if it is never sent.
    std::function<void(const Step&)> on_accepted;
    // The reply is null for a step that was never sent.
    std::function<void(const ObjectRef&, const Step&, const kube::Reply* reply, bool succeeded)> on_settled;
  };

  Executor(const Environment& environment, Fleet& fleet, Hooks hooks)
      : environment_(environment), fleet_(fleet), hooks_(std::move(hooks)) {}

  // Starts the steps that are not held back, and asks for a new decision when the first backoff ends.
  void run(const ObjectRef& ref, std::vector<Step> steps, Requeue& requeue);
  // Fills in which requests are under way, which have failed, and what searches have found.
  void describe(Observed& observed) const;
  // These count the requests under way as unanswered.
  void give_up(const std::string& cluster);
  void give_up_all();

  bool idle() const { return calls_.empty(); }
  std::size_t calls_to_manager() const { return calls_to_manager_; }

 private:
  // A reason not to repeat a step just yet.
  struct Backoff {
    FailedRequest request;
    Action action;
    std::string precondition;  // Only a step that starts from this same state of the object is held back.
    Instant until;
    bool stale = false;   // Nothing is wrong but our cache.
    Json no_op;           // This is the body of a request that succeeded and changed nothing.
    SearchResult search;  // A search backs off even after a success, and keeps its result meanwhile.
  };
  struct Work {
    std::vector<Target> in_flight;
    std::vector<Backoff> backoffs;
  };
  struct Call {
    ObjectRef ref;
    Step step;
    Handle request;
  };
  using Calls = std::list<Call>;

  bool is_held_back(const Work& work, const Step& step) const;
  bool awaits_other_parts(const Step& step) const;
  void accept(Work& work, const Step& step);
  void send(const ObjectRef& ref, Step step);
  void fetch_data(Calls::iterator call);
  void transmit(Calls::iterator call);
  void compare_with_existing(Calls::iterator call, const kube::Reply& refusal);
  void finish(Calls::iterator call, const kube::Reply& reply, const Reason& conflict = {});
  void back_off(Work& work, const Step& step, FailedRequest outcome, bool succeeded);
  const SearchResult& store_search(Work& work, const Step& step, const kube::Reply& reply);
  void settle(const ObjectRef& ref, const Step& step, const kube::Reply* reply, bool succeeded);

  const Environment& environment_;
  Fleet& fleet_;
  Hooks hooks_;
  std::map<ObjectRef, Work> work_;
  Calls calls_;
  std::size_t calls_to_manager_ = 0;
  // This names a worker once for each part of a snapshot that is on its way there. One job at a time copies
  // parts to a worker, so jobs that share a snapshot send it once, and only one part is in memory.
  std::multiset<std::string> parts_on_their_way_;
};

}  // namespace rayferry::dispatcher
