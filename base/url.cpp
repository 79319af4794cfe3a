#include "base/url.h"

#include <fmt/core.h>

#include <boost/url/encode.hpp>
#include <boost/url/grammar.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/text.h"

namespace rayferry {
namespace {

namespace urls = boost::urls;
namespace grammar = boost::urls::grammar;

// The rule that Boost.URL 1.81 has for hosts refuses IPv6 zones, and names such as 10.0.0.1.nip.io.
constexpr auto kHostNameRule = grammar::token_rule(urls::unreserved_chars);
constexpr auto kIpv6Rule = grammar::tuple_rule(grammar::squelch(grammar::delim_rule('[')),
                                               grammar::token_rule(urls::unreserved_chars + ":%"),
                                               grammar::squelch(grammar::delim_rule(']')));
constexpr auto kPortRule = grammar::tuple_rule(grammar::squelch(grammar::delim_rule(':')),
                                               grammar::token_rule(urls::unreserved_chars));
constexpr auto kHostPortRule =
    grammar::tuple_rule(grammar::optional_rule(grammar::variant_rule(kIpv6Rule, kHostNameRule)),
                        grammar::optional_rule(kPortRule));

}  // namespace

std::string percent_encode(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

std::string percent_decode(std::string_view text) {
  const auto encoded = urls::make_pct_string_view(text);
  return encoded ? encoded->decode() : std::string(text);
}

Target split_target(std::string_view target) {
  const auto url = urls::parse_origin_form(target);
  if (!url) return {};
  Target result{.path = std::string(url->encoded_path())};
  for (const auto& parameter : url->params()) result.query.emplace(parameter.key, parameter.value);
  return result;
}

Result<HostPort> parse_host_port(std::string_view text) {
  const auto parts = grammar::parse(text, kHostPortRule);
  if (!parts) return Error{"the host and port must look like api.example:6443 or [fd00::1]:6443"};
  const auto& [host, port] = *parts;
  HostPort result;
  if (host) result.host = boost::variant2::visit([](std::string_view name) { return name; }, *host);
  if (!port) return result;
  const std::int64_t number = parse_integer(*port).value_or(-1);
  if (number < 0 || number > 65535) return Error{"the port must be a number up to 65535"};
  result.port = static_cast<int>(number);
  return result;
}

Result<HostPort> parse_listen_address(std::string_view text) {
  auto address = parse_host_port(text);
  if (address && !address->port) return Error{"the address must have the form HOST:PORT"};
  return address;
}

std::string join_host_port(const std::string& host, int port) {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace rayferry
