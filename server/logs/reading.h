#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dispatcher/fleet/fleet.h"
#include "http/server.h"

namespace rayferry::cli {

struct LogQuery {
  kube::Resource kind;
  kube::Key key;
  bool follow = false;
  std::optional<std::int64_t> tail;
  std::string after;  // A cursor.
};

// Answers one request for a job's output, if the manager allows it to `user`, as `proxied_user` gives them.
void read_log(const dispatcher::Fleet& fleet, const Json& user, LogQuery query,
              std::shared_ptr<http::Responder> responder);

// With a Status as its body.
http::Response failure(int code, const std::string& message);

}  // namespace rayferry::cli
