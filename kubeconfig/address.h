#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "kubeconfig/connection.h"

namespace rayferry::kubeconfig {

// Takes https or http, and https if there is no scheme. Errors never quote a URL, which may hold a password.
Result<Url> parse_server_url(std::string_view text);
// Takes http, https or socks5, and http if there is no scheme.
Result<Url> parse_proxy_url(std::string_view text);
std::string format_url(const Url& url);

// A DNS name or an IP address.
bool is_host(std::string_view text);
// In any spelling that the resolver takes for an address.
bool is_link_local(const std::string& host);
// Whether `server` is on loopback or is listed in `no_proxy`, a value of NO_PROXY.
bool bypasses_proxy(const Url& server, std::string_view no_proxy);

}  // namespace rayferry::kubeconfig
