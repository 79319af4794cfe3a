#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>

#include "dispatcher/fleet/fleet.h"

namespace rayferry::dispatcher {

// Carries out the steps of plans. No object has two writes under way, and a request that failed rests before
// it is repeated. A step that hangs holds up only those for the same object, never the job's others.
class Runner {
 public:
  struct Hooks {
    std::function<bool()> may_write;
    // For each step that has been taken on: first this, and in the end `on_settled`, even if it was never
    // sent.
    std::function<void(const Step&)> on_accepted;
    // The reply is null for a step that was never sent.
    std::function<void(const Subject&, const Step&, const kube::Reply* reply, bool succeeded)> on_settled;
  };

  Runner(const Environment& environment, Fleet& fleet, Hooks hooks)
      : environment_(environment), fleet_(fleet), hooks_(std::move(hooks)) {}

  // Starts those that are not held back. Returns when the first rest is over.
  std::optional<Duration> run(const Subject& subject, std::vector<Step> steps);
  // Fills in what is busy, and what has failed.
  void describe(Situation& situation) const;
  // Counts the requests under way to that cluster as unanswered.
  void give_up(const std::string& cluster);
  void give_up_all();

  bool idle() const { return calls_.empty(); }
  std::size_t calls_to_manager() const { return calls_to_manager_; }

 private:
  struct Rest {
    Setback setback;
    Action action;
    std::string basis;  // It holds back only a step that starts from the same state of the object.
    Instant until;
    bool stale = false;       // Nothing is wrong but our cache.
    Json futile;              // The body of a request that succeeded and changed nothing.
    std::vector<Json> found;  // A search rests even after a success, and keeps its result meanwhile.
  };
  struct Work {
    std::vector<Target> busy;
    std::vector<Rest> rests;
  };
  struct Call {
    Subject subject;
    Step step;
    Handle request;
    bool compared = false;  // What stood in the way of its create has been read.
  };
  using Calls = std::list<Call>;

  bool is_held(const Work& work, const Step& step) const;
  void accept(Work& work, const Step& step);
  void send(const Subject& subject, Step step);
  void compare(Calls::iterator call, const kube::Reply& refusal);
  void finish(Calls::iterator call, const kube::Reply& reply);
  void note(Work& work, const Step& step, const kube::Reply& reply, bool succeeded);
  bool note_search(Work& work, const Step& step, const kube::Reply& reply);
  void release(const Subject& subject, const Step& step, const kube::Reply* reply, bool succeeded);

  const Environment& environment_;
  Fleet& fleet_;
  Hooks hooks_;
  std::map<Subject, Work> work_;
  Calls calls_;
  std::size_t calls_to_manager_ = 0;
};

}  // namespace rayferry::dispatcher
