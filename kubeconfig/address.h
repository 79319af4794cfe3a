#pragma once

#include <string_view>

#include "base/result.h"
#include "kubeconfig/connection.h"

namespace rayferry::kubeconfig {

// The scheme is https (the default) or http. An error never quotes the URL, which may hold a password.
Result<Url> parse_server_url(std::string_view text);
// The scheme is http (the default), https or socks5.
Result<Url> parse_proxy_url(std::string_view text);
std::string format_url(const Url& url);

bool is_ip_address(std::string_view text);
// Returns true for a DNS name or an IP address.
bool is_host(std::string_view text);
// This recognises every spelling that the resolver accepts as an address.
bool is_link_local(const std::string& host);
// Returns true if `server` is on loopback or is listed in `no_proxy`, which is a value of NO_PROXY.
bool bypasses_proxy(const Url& server, std::string_view no_proxy);

}  // namespace rayferry::kubeconfig
