#pragma once

#include "adapter/ray/log_source.h"
#include "dispatcher/model/observed.h"

// These functions choose the copy, pod and container whose output is read. There is no I/O here.
namespace rayferry::server {

// True if the object is annotated as a copy of this very job, and not of an earlier job of its name.
bool is_annotated_for(const Json& job, const Json& copy);
// Returns the job copy of the current or finished attempt, or null if none can be seen.
const dispatcher::Copy* current_copy(const Json& job, const std::vector<dispatcher::Copy>& copies);

// Returns the newest pod that has started and is not older than the copy, or null if there is none. If any
// pod leads a distributed job, only such pods count.
Json pod_to_read(const std::vector<Json>& pods, const Json& copy);
std::string container_to_read(const Json& pod, const adapter::LogSource& source);
// The result includes the init containers.
std::vector<std::string> container_names(const Json& pod);
kube::Request log_request(const kube::Key& pod, const std::string& container);
bool is_running(const Json& pod, const std::string& container);
// The result sorts after that of every earlier pod, and of every earlier start of that container.
std::string position_of(const Json& pod, const std::string& container);

}  // namespace rayferry::server
