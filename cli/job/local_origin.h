#pragma once

#include "http/client.h"

namespace rayferry::cli {

// True unless a browser may have sent the request for another site's page. Such a page can reach a loopback
// port directly, or under a name of its own that it has made resolve to loopback.
inline bool is_from_own_origin(const http::Headers& headers, int port) {
  const std::string host = lower(http::header(headers, "Host"));
  const std::string origin = lower(http::header(headers, "Origin"));
  const std::string site = http::header(headers, "Sec-Fetch-Site");
  const std::string suffix = port == 80 ? "" : ":" + std::to_string(port);
  return (host == "127.0.0.1" + suffix || host == "localhost" + suffix) &&
         (origin.empty() || origin == "http://" + host) &&
         (site.empty() || site == "same-origin" || site == "none");
}

}  // namespace rayferry::cli
