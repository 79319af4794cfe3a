#pragma once

#include "dispatcher/fleet/fleet.h"
#include "http/server.h"
#include "server/logs/protocol.h"

namespace rayferry::server {

http::Headers log_headers(const std::string& cursor);

// One request for a job's output. A refusal does nothing once the answer has begun.
struct LogRequest {
  const dispatcher::Fleet& fleet;
  std::shared_ptr<http::Responder> responder;
  kube::Resource kind;
  kube::Key key;
  bool follow = false;
  std::optional<std::int64_t> tail;
  std::string after;   // This is the reader's cursor.
  std::string worker;  // It is empty until the job's attempt is known, so `api` is at first the manager's.

  std::string title() const { return kind.kind + " " + key.name; }
  kube::Api& api() const { return *fleet.api(worker); }
  bool can_reach_worker() const { return fleet.worker(worker).active() && fleet.api(worker) != nullptr; }

  void refuse(int code, const std::string& message) const;
  void refuse_unreachable() const;
  // Answers that the output could not be read from the worker.
  void fail(const std::string& error) const;
};

}  // namespace rayferry::server
