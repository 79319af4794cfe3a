#pragma once

#include "http/server.h"

namespace rayferry::server {

struct DashboardLogOptions {
  http::Request request;  // It asks Ray's dashboard for a job's whole log.
  bool follow = false;
  std::optional<std::int64_t> tail;
  std::size_t offset = 0;  // The reader has had this many bytes.
  http::Headers headers;   // The response has these, and its offset.
  // This gets the dashboard's refusal or the error, if the response has not begun, and must answer the
  // reader.
  std::function<void(http::Response)> on_failure;
};

// Sends a job's log from Ray's dashboard to the reader, as fast as the reader takes it. The dashboard always
// begins with the first line, so what the reader does not want is skipped here.
Handle relay_dashboard_log(http::StreamingClient& worker, std::shared_ptr<http::Responder> reader,
                           DashboardLogOptions options);

}  // namespace rayferry::server
