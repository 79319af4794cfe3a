#pragma once

#include "adapter/kind.h"

// What a job's pods, and the Events about them, tell about why it does not start.
namespace rayferry::adapter {

struct Trouble {
  // Too few nodes are the worker's problem, while a fault is most likely the job's own.
  enum Type { kUnschedulable, kFault };
  Type type = kFault;
  std::string pod;    // It is empty if the pod could not even be created.
  std::string words;  // These are the scheduler's, the kubelet's or the API server's.
};

// Returns a label selector for the pods that the job copy is waiting for. It may match other pods too.
std::string pod_selector(const Kind& kind, const Json& copy);
// Tells whether the program has started, given whether Kueue has ever seen the job's pods ready.
Start start_of(const Kind& kind, const Json& copy, bool had_ready_pods);
// True if one of the pod's containers, other than an init container, runs or has run.
bool has_started(const Json& pod);
// True if the pod has a node, and the kubelet has yet to create its first container.
bool is_being_created(const Json& pod);
// True if more than its size and its node selector may keep the pod off a node.
bool has_own_constraints(const Json& pod);

// Each of these returns nothing if only time is needed.
std::optional<Trouble> trouble_of(const Json& pod);
// A pod whose volume or network cannot be set up tells that only in its Events.
std::optional<Trouble> trouble_in_events(const Json& pod, const std::vector<Json>& events);
// Tells why the operator could not create the pods of a job copy, from its status or the namespace's Events.
std::optional<Trouble> refusal_of_pods(const Json& copy, const std::vector<Json>& events);
// True for an Event that says that the job copy, or a Job that belongs to it, could not create something.
bool is_refusal_for(const Json& event, const Json& copy);

}  // namespace rayferry::adapter
