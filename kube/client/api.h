#pragma once

#include "base/clock.h"
#include "http/client.h"
#include "kube/meta/request.h"

namespace rayferry::kube {

struct ApiOptions {
  std::string cluster;  // This names the cluster in logs.
  std::string field_manager = "rayferry";
  int max_in_flight = 16;             // Streams do not count.
  std::size_t max_waiting = 100'000;  // A call beyond this limit fails at once.
  bool keep_managed_fields = false;
  // This is called for every exchange, with the HTTP method or "WATCH", and the status code (0 if there was
  // no response).
  std::function<void(std::string_view method, int code)> on_reply;
};

// An Api is a client for the Kubernetes API of one cluster. It retries a request only after a 429, which also
// delays other requests with the same verb and resource. A request's timeout starts with the call, so a
// request that had to wait is never sent late. No callback runs before the call returns, or after the Api is
// destroyed. A callback may destroy the Api.
class Api {
 public:
  // Whoever shares the client must end its own streams before it destroys the Api.
  Api(Clock& clock, std::shared_ptr<http::Client> client, ApiOptions options = {});
  ~Api();
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;

  Handle send(Request request, std::function<void(Reply)> done);
  // Fetches all pages of a consistent list. On success the body is {"items": [...]}, and each item has its
  // kind and apiVersion.
  Handle list(const Resource& resource, const Selection& selection, std::function<void(Reply)> done);
  // Lists one item at a time. `done` gets the failure or the list's metadata. After a 410 the caller must
  // start again.
  Handle list_each(const Resource& resource, const Selection& selection,
                   std::function<void(Json item)> on_item, std::function<void(Reply)> done);
  // Sends a GET whose body arrives in pieces, such as a watch or a pod's log.
  Handle stream(const Request& request, http::StreamCallbacks callbacks);

  Clock& clock() const;

 private:
  JsonParseOptions parse_options() const;

  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rayferry::kube
