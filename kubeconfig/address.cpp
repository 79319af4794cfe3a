#include "kubeconfig/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <cctype>

#include "base/text.h"
#include "base/url.h"

namespace rayferry::kubeconfig {
namespace {

namespace ip = boost::asio::ip;

// An IPv4 address is returned in its IPv6 form, ::ffff:a.b.c.d. The zone of an IPv6 address is dropped.
std::optional<ip::address_v6> parse_ip(std::string_view text) {
  boost::system::error_code error;
  const ip::address address = ip::make_address(text, error);
  if (error) return {};
  return address.is_v6() ? ip::address_v6(address.to_v6().to_bytes())
                         : ip::make_address_v6(ip::v4_mapped, address.to_v4());
}

bool in_network(std::string_view host, std::string_view cidr) {
  const auto [base, length] = cut(cidr, "/");
  const auto address = parse_ip(host);
  const auto network = parse_ip(base);
  const std::int64_t prefix = parse_integer(length).value_or(-1);
  const int mapped_bits = contains(base, ":") ? 0 : 96;
  if (!address || !network || prefix < 0 || prefix > 128 - mapped_bits) return false;
  const auto bits = static_cast<unsigned short>(mapped_bits + prefix);
  return ip::network_v6(*address, bits).canonical() == ip::network_v6(*network, bits).canonical();
}

// Boost.URL's parse_uri would refuse URLs that kubectl accepts, such as one with an "@" in its password.
Result<Url> parse_url(std::string_view text, std::string_view default_scheme) {
  text = trim(text);
  if (std::ranges::any_of(text, [](char c) { return c <= ' ' || c > '~'; })) {
    return Error{"a URL cannot hold spaces, control characters or letters outside ASCII"};
  }
  const auto [scheme, rest] = contains(text, "://") ? cut(text, "://") : std::pair(default_scheme, text);
  Url url{.scheme = lower(scheme)};
  const std::string_view location = rest.substr(0, rest.find_first_of("?#"));
  std::string_view host_port = cut(location, "/").first;
  url.path = location.substr(host_port.size());
  url.path.erase(url.path.find_last_not_of('/') + 1);
  if (const std::size_t at = host_port.rfind('@'); at != std::string_view::npos) {
    url.user_info = percent_decode(host_port.substr(0, at));
    host_port.remove_prefix(at + 1);
  }

  if (host_port.ends_with(':')) host_port.remove_suffix(1);  // An empty port stands for the default.
  const auto address = parse_host_port(host_port);
  if (!address) return Error{address.error()};
  url.host = host_port.starts_with('[') ? percent_decode(address->host) : lower(address->host);
  if (!is_host(url.host)) return Error{"the host is neither a DNS name nor an IP address"};
  url.port = address->port.value_or(url.scheme == "https" ? 443 : url.scheme == "http" ? 80 : 1080);
  if (url.port == 0) return Error{"the port cannot be 0"};
  return url;
}

bool matches_no_proxy_entry(const Url& server, std::string_view entry) {
  if (entry == "*" || in_network(server.host, entry)) return true;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  const auto [host, port] =
      parse_ip(entry) ? HostPort{std::string(entry)} : parse_host_port(entry).value_or(HostPort{});
  if (host.empty() || (port && port != server.port)) return false;
  if (const auto address = parse_ip(server.host)) return address == parse_ip(host);
  if (host.starts_with('.')) return server.host.ends_with(host);
  return server.host == host || server.host.ends_with('.' + host);
}

}  // namespace

Result<Url> parse_server_url(std::string_view text) {
  auto url = parse_url(text, "https");
  if (url && url->scheme != "https" && url->scheme != "http")
    return Error{"the scheme must be https or http"};
  return url;
}

Result<Url> parse_proxy_url(std::string_view text) {
  auto url = parse_url(text, "http");
  if (url && url->scheme != "http" && url->scheme != "https" && url->scheme != "socks5") {
    return Error{"the scheme must be http, https or socks5"};
  }
  return url;
}

bool is_ip_address(std::string_view text) { return parse_ip(text).has_value(); }

bool is_host(std::string_view text) {
  const auto made_of = [&](std::string_view punctuation) {
    return std::ranges::all_of(text, [&](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(punctuation, {&c, 1});
    });
  };
  if (contains(text, ":")) return made_of(":.%-_") && is_ip_address(text);
  return !text.empty() && text.size() <= 254 && made_of(".-_") && text[0] != '.' && !contains(text, "..");
}

bool is_link_local(const std::string& host) {
  const std::string name = host.substr(0, host.find_last_not_of('.') + 1);
  // inet_aton also reads octal, hexadecimal and shortened forms.
  if (in_addr address{}; inet_aton(name.c_str(), &address) != 0)
    return ntohl(address.s_addr) >> 16U == 0xA9FE;
  return in_network(name, "169.254.0.0/16") || in_network(name, "fe80::/10");
}

bool bypasses_proxy(const Url& server, std::string_view no_proxy) {
  const auto entries = split(lower(no_proxy) + ",localhost,127.0.0.0/8,::1", ',');
  return std::ranges::any_of(entries,
                             [&](const std::string& entry) { return matches_no_proxy_entry(server, entry); });
}

std::string format_url(const Url& url) {
  return url.scheme + "://" + join_host_port(url.host, url.port) + url.path;
}

}  // namespace rayferry::kubeconfig
