#pragma once

#include "http/server.h"

namespace rayferry::http {

// Keeps the headers that describe a body or a WebSocket, in a request or a response. All others are dropped,
// since they may hold credentials, or ask an API server to act as somebody else.
Headers content_headers(const Headers& headers);

struct RelayOptions {
  Headers headers;  // These are added to the response, and replace any of the same name.
  // This gets a response with a status of 400 or more, or the error if there is none, and must answer the
  // caller.
  std::function<void(Response)> on_failure;
};

// Sends the request to the server, and its response to the caller. Bodies and switched protocols pass through
// in pieces, and each side is read only as fast as the other takes them. The client must outlive the handle.
Handle relay(StreamingClient& server, Request request, std::shared_ptr<Responder> caller,
             RelayOptions options);

}  // namespace rayferry::http
