#pragma once

#include "dispatcher/quota/quota_cache.h"

namespace rayferry::dispatcher {

// A job's entry in the queue of those that wait for room.
struct PendingEntry {
  kube::Key queue;
  kueue::Requests requests;
  std::vector<std::string> workers;  // These could take the job, but are full. They are sorted.
  std::vector<Prospect> prospects;   // There is one for each of those workers.
};

// Where a job would stand in that queue.
struct Standing {
  // It is the first job of its size, and among the oldest or smallest in its group. Only such a job keeps
  // offers on full workers.
  bool is_in_front = true;
  bool is_outranked = false;  // A job of higher priority waits for one of its workers.
};

}  // namespace rayferry::dispatcher
