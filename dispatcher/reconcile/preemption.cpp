// Every offer has a preemption gate, which starts out closed. If several offers could preempt, each would
// evict jobs for a job that only one of them gets. So at most one gate is open at a time.
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

Step move_gate(const Decision& d, const Candidate& one, bool open) {
  return on_worker(Action::kPreempt, *one.cluster,
                   kube::update_status(kueue::kWorkloads, one.offer, one.offer.with_gate_open(open, d.wall)),
                   open ? "no worker has room, and preempting costs least here" : "its turn is over");
}

// Kueue closes a gate when the offer is new, so one that was closed later has had its turn.
WallTime last_turn(const kueue::Workload& offer) {
  return offer.gate_time() > kube::created(offer) + kOfferTimeout ? offer.gate_time() : WallTime{};
}

}  // namespace

void open_next_gate(Decision& d, const std::vector<Candidate>& nominees) {
  std::vector<const Candidate*> blocked;
  for (const Candidate& one : nominees) {
    if (one.offer.is_blocked_by_gate()) blocked.push_back(&one);
  }
  const auto open =
      std::ranges::find_if(nominees, [](const Candidate& one) { return one.offer.has_open_gate(); });
  if (blocked.empty() && open == nominees.end()) return;
  const auto is_being_written = [&](const Candidate& one) {
    return d.is_in_flight({one.name(), kueue::kWorkloads.kind, kube::key(one.offer)});
  };
  for (const Candidate& one : nominees) {
    if (one.can_take_offer() || (one.offer && is_being_written(one))) return;
    if (const Duration left = time_to_win(d, one); left > 0s) return d.plan.requeue.within(left);
  }
  // A gate that stayed open could let its offer preempt at any later time, beside the next one.
  if (open != nominees.end()) return d.add(move_gate(d, *open, false));
  const Candidate* next = std::ranges::min(blocked, {}, [&](const Candidate* one) {
    return std::pair(last_turn(one->offer), preemption_cost(d, *one));
  });
  d.add(move_gate(d, *next, true));
}

}  // namespace rayferry::dispatcher
