#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

// An operator gives most jobs a status within this time, which spares the search for its Events.
constexpr Duration kTimeToAnswer = 3s;
constexpr Duration kTimeToValidate = 10min;

// Some operators answer an invalid job with an Event and no status. This returns since when the job has had
// none.
std::optional<WallTime> without_status_since(const Context& c, const Json& copy) {
  if (c.kind->invalid_events.empty() || !c.is_ready() || !copy["status"].members().empty())
    return std::nullopt;
  return std::max(kube::created(copy), c.check.transition_time());
}

void search_for_refusal(Decision& d, const Remote& remote, WallTime since) {
  d.requeue_at(since + kTimeToValidate);
  if (d.wall < since + kTimeToAnswer) return d.requeue_at(since + kTimeToAnswer);
  const kube::Selection events{.ns = kube::ns(remote.copy),
                               .fields = "regarding.uid=" + kube::uid(remote.copy)};
  d.add(search(remote.worker, kube::kEvents, events, matching({"reason", d.kind->invalid_events})));
}

// Once such a child has gone, the operator makes another from the job's spec as it is now.
void replace_stranded_children(Decision& d, const Remote& remote, const adapter::Children& children) {
  for (const SearchResult found = d.found(remote.worker, children.resource);
       const Json& child : found.objects) {
    if (kube::controller(child)["uid"].str() != kube::uid(remote.copy) || kube::deleting(child)) continue;
    d.add(on_worker(Action::kRemove, remote.worker, kube::remove(children.resource, child),
                    "its " + children.resource.kind + " was created suspended, and would stay so"));
  }
  const kube::Selection owned{kube::ns(remote.copy), children.owner_label + "=" + kube::name(remote.copy)};
  d.add(search(remote.worker, children.resource, owned, matching(children.matcher)));
}

}  // namespace

bool is_ignored_by_operator(const Context& c, const Remote& remote) {
  const auto since = without_status_since(c, remote.copy);
  return since &&
         (*since + kTimeToValidate <= c.wall || !c.found(remote.worker, kube::kEvents).objects.empty());
}

void give_up_on_operator(Decision& d, const Remote& remote) {
  if (const std::vector<Json> events = d.found(remote.worker, kube::kEvents).objects; !events.empty())
    return d.reject(reason::kInvalidOnWorker(remote.worker.name, events.front()["note"].str()));
  // The operator may merely be down, so the job gets one more attempt before it is rejected.
  const Reason silence = reason::kNoStatus(remote.worker.name, kTimeToValidate);
  const auto was_refused = [](const PastAttempt& past) {
    return past.termination.cause == TerminationCause::kRefused;
  };
  std::ranges::any_of(d.past, was_refused) ? d.reject(silence)
                                           : d.add(termination(d, TerminationCause::kRefused, silence, true));
}

void help_operator(Decision& d, const Remote& remote) {
  const Json& copy = remote.copy;
  if (const auto since = without_status_since(d, copy)) search_for_refusal(d, remote, *since);
  if (d.kind->stranded_children && !d.kind->is_suspended(copy) && d.kind->is_inactive(copy))
    replace_stranded_children(d, remote, *d.kind->stranded_children);
  if (d.kind->complete_status == nullptr) return;
  if (const Json complete = d.kind->complete_status(copy); complete != copy) {
    d.add(on_worker(Action::kUpdate, remote.worker, kube::update_status(d.kind->resource, copy, complete),
                    "the worker's Kueue is told that the pods are ready"));
  }
}

}  // namespace rayferry::dispatcher
