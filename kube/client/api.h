#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "http/client.h"
#include "kube/meta/request.h"

namespace rayferry::kube {

struct ApiOptions {
  std::string cluster;  // For logs.
  std::string field_manager = "rayferry";
  int max_in_flight = 16;             // Streams do not count.
  std::size_t max_waiting = 100'000;  // A call past that fails at once.
  bool keep_managed_fields = false;
  // Told of every exchange: the HTTP method or "WATCH", and the code (0: no answer).
  std::function<void(std::string_view method, int code)> on_reply;
};

// The Kubernetes API of one cluster. It repeats a request only after a 429, which also holds back
// requests with the same verb for the same resource. A request's timeout runs from the call, so one that had
// to wait is never sent late. No callback runs before the call returns, or after the Api is destroyed, which
// a callback may do.
class Api {
 public:
  Api(Clock& clock, std::unique_ptr<http::Client> client, ApiOptions options = {});
  ~Api();
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;

  Handle send(Request request, std::function<void(Reply)> done);
  // All pages of a consistent list. On success the body is {"items": [...]}, each with kind and apiVersion.
  Handle list(const Resource& resource, const Selection& selection, std::function<void(Reply)> done);
  // The same, one item at a time; `done` gets the failure or the list's metadata. A 410 means start again.
  Handle list_each(const Resource& resource, const Selection& selection,
                   std::function<void(Json item)> on_item, std::function<void(Reply)> done);
  // A get whose body comes in pieces, such as a watch or a pod's log.
  Handle stream(const Request& request, http::StreamCallbacks callbacks);

  Clock& clock() const;
  // Requests in flight or waiting.
  std::size_t load() const;

 private:
  Json::Omit omit() const;

  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rayferry::kube
