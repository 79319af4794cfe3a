#include "kubeconfig/address.h"

#include <fmt/core.h>

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/text.h"
#include "base/url.h"

namespace rayferry::kubeconfig {
namespace {

constexpr auto kNowhere = std::string_view::npos;

// IPv4 is kept in its IPv6 form, ::ffff:a.b.c.d.
using Ip = std::array<unsigned char, 16>;

std::optional<Ip> parse_ip(std::string_view text) {
  const std::string address = text.find(':') == kNowhere
                                  ? "::ffff:" + std::string(text)
                                  : std::string(cut(text, "%").first);  // Less its zone.
  Ip ip{};
  if (inet_pton(AF_INET6, address.c_str(), ip.data()) != 1) return {};
  // "::ffff:" makes an address of a name such as "cafe" too.
  if (text.find_first_of(":.") == kNowhere) return {};
  return ip;
}

bool in_network(std::string_view host, std::string_view cidr) {
  const auto [base, length] = cut(cidr, "/");
  const auto ip = parse_ip(host);
  const auto network = parse_ip(base);
  const auto prefix = parse_integer(length);
  const int unwritten = base.find(':') == kNowhere ? 96 : 0;
  if (!ip || !network || !prefix || *prefix < 0 || *prefix > 128 - unwritten) return false;
  for (std::size_t bit = 0; std::cmp_less(bit, unwritten + *prefix); ++bit) {
    if ((((*ip)[bit / 8] ^ (*network)[bit / 8]) & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

struct HostAndPort {
  std::string_view host;
  std::string_view port;
};

HostAndPort split_port(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) return {text.substr(1, text.size() - 2)};
  const bool bracketed = text.starts_with('[') && text.find("]:") != kNowhere;
  const auto [host, port] = bracketed ? cut(text.substr(1), "]:") : cut(text, ":");
  return {host, port};
}

Result<Url> parse_url(std::string_view text, std::string_view default_scheme) {
  text = trim(text);
  if (std::any_of(text.begin(), text.end(), [](char c) { return c <= ' ' || c > '~'; })) {
    return Error{"a URL cannot hold spaces, control characters or letters outside ASCII"};
  }
  const auto [scheme, rest] =
      text.find("://") == kNowhere ? std::pair(default_scheme, text) : cut(text, "://");
  Url url{.scheme = lower(scheme)};
  const std::string_view location = rest.substr(0, rest.find_first_of("?#"));
  std::string_view authority = cut(location, "/").first;
  url.path = location.substr(authority.size());
  url.path.erase(url.path.find_last_not_of('/') + 1);
  if (const std::size_t at = authority.rfind('@'); at != kNowhere) {
    url.user_info = percent_decode(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }

  const auto [host, port] = split_port(authority);
  if (port.find(':') != kNowhere) return Error{"an IPv6 address needs brackets, as in [fd00::1]:6443"};
  url.host = authority.starts_with('[') ? percent_decode(host) : lower(host);
  if (!is_host(url.host)) return Error{"the host is neither a DNS name nor an IP address"};
  const int usual_port = url.scheme == "https" ? 443 : url.scheme == "http" ? 80 : 1080;
  const std::int64_t number = port.empty() ? usual_port : parse_integer(port).value_or(0);
  if (number < 1 || number > 65535) return Error{"the port must be a number from 1 to 65535"};
  url.port = static_cast<int>(number);
  return url;
}

bool is_listed(const Url& server, std::string_view entry) {
  if (entry == "*" || in_network(server.host, entry)) return true;
  auto [host, port] = parse_ip(entry) ? HostAndPort{entry} : split_port(entry);
  if (host.empty() || (!port.empty() && parse_integer(port) != server.port)) return false;
  if (const auto ip = parse_ip(server.host)) return ip == parse_ip(host);
  if (host.starts_with("*.")) host.remove_prefix(1);
  if (host.starts_with('.')) return server.host.ends_with(host);
  return server.host == host || server.host.ends_with('.' + std::string(host));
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

bool is_host(std::string_view text) {
  const auto made_of = [&](std::string_view punctuation) {
    return std::all_of(text.begin(), text.end(), [&](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != kNowhere;
    });
  };
  if (text.find(':') != kNowhere) return made_of(":.%-_") && parse_ip(text);
  return !text.empty() && text.size() <= 254 && made_of(".-_") && text[0] != '.' &&
         text.find("..") == kNowhere;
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
  return std::any_of(entries.begin(), entries.end(),
                     [&](const std::string& entry) { return is_listed(server, entry); });
}

std::string format_url(const Url& url) {
  const std::string host = url.host.find(':') == std::string::npos ? url.host : "[" + url.host + "]";
  return fmt::format("{}://{}:{}{}", url.scheme, host, url.port, url.path);
}

}  // namespace rayferry::kubeconfig
