#include "http/wire.h"

#include <fmt/core.h>

#include <array>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <limits>

#include "base/url.h"
#include "http/parser.h"

namespace rayferry::http {
namespace {

// Beast cannot write a longer name or value.
constexpr std::size_t kMaxHeaderBytes = 65'000;

bool is_token(const std::string& text) {
  const beast::http::token_list tokens(text);
  return tokens.begin() != tokens.end() && *tokens.begin() == text;
}

bool is_control(unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }

std::string host_header(const kubeconfig::Url& server) {
  const std::string host = join_host_port(server.host, server.port);
  return server.port == (server.scheme == "https" ? 443 : 80) ? host.substr(0, host.rfind(':')) : host;
}

}  // namespace

ResponseReader::ResponseReader(std::size_t max_body_bytes, bool head_only)
    : max_body_bytes_(max_body_bytes), head_only_(head_only) {
  start_message();
}

ResponseReader::~ResponseReader() = default;

void ResponseReader::start_message() {
  parser_ = std::make_unique<MessageParser<false>>();
  parser_->eager(true);
  parser_->skip(head_only_);
  parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

ResponseReader::State ResponseReader::feed(std::string_view bytes) {
  if (!unparsed_.empty()) bytes = unparsed_.append(bytes);
  beast::error_code error;
  while (!bytes.empty() && !parser_->is_done() && !error) {
    bytes.remove_prefix(parser_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    const int status = message().status;
    if (parser_->is_done() && status / 100 == 1 && status != kSwitchingProtocols) start_message();
  }
  if (bytes.size() != unparsed_.size()) unparsed_ = std::string(bytes);
  if (error && error != beast::http::error::need_more) return State::kMalformed;
  if (message().body.size() > max_body_bytes_) return State::kTooLarge;
  if (parser_->is_done()) return State::kComplete;
  if (unparsed_.size() > kMaxHeadBytes) return State::kMalformed;
  return parser_->is_header_done() ? State::kInBody : State::kInHead;
}

bool ResponseReader::ends_at_close() const { return parser_->is_header_done() && parser_->need_eof(); }
bool ResponseReader::keeps_alive() const {
  return parser_->keeps_alive() && unparsed_.empty() && parser_->message.status != kSwitchingProtocols;
}
Message& ResponseReader::message() { return parser_->message; }

Result<> validate(const Request& request) {
  if (!is_token(request.method)) return Error{"the request's method is not valid"};
  if (!request.target.starts_with('/') ||
      std::ranges::any_of(request.target, [](unsigned char c) { return c <= ' ' || c >= 0x7f; })) {
    return Error{"the request's target is not an encoded path"};
  }
  return validate(request.headers);
}

Result<> validate(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!is_token(name)) return Error{"a header's name is not valid"};
    if (name.size() + value.size() > kMaxHeaderBytes) return Error{"a header is too long"};
    if (std::ranges::any_of(value, is_control))
      return Error{"the " + name + " header holds a control character"};
  }
  return {};
}

bool is_framing_header(const std::string& name) {
  static constexpr std::array<beast::string_view, 5> kNames = {"Host", "Connection", "Content-Length",
                                                               "Transfer-Encoding", "Expect"};
  return std::ranges::any_of(kNames, [&](beast::string_view ours) { return beast::iequals(name, ours); });
}

Headers headers_for(const Request& request, const kubeconfig::Connection& connection,
                    const std::string& authorization) {
  Headers headers{{"Host", host_header(connection.server)}};
  const auto add = [&](std::string_view name, std::string_view value) { headers.emplace_back(name, value); };
  if (header(request.headers, "User-Agent").empty()) add("User-Agent", "rayferry");
  if (!authorization.empty() && header(request.headers, "Authorization").empty())
    add("Authorization", authorization);
  for (const auto& [name, value] : connection.impersonation_headers) add(name, value);
  for (const auto& [name, value] : request.headers) {
    if (!is_framing_header(name)) add(name, value);
  }
  if (!header(request.headers, "Upgrade").empty()) add("Connection", "Upgrade");
  if (request.body_follows) {
    const std::string length = header(request.headers, "Content-Length");
    length.empty() ? add("Transfer-Encoding", "chunked") : add("Content-Length", length);
  } else if (!request.body.empty() || request.method != "GET") {
    add("Content-Length", std::to_string(request.body.size()));
  }
  return headers;
}

std::string encode(const Request& request, const kubeconfig::Connection& connection,
                   const std::string& authorization) {
  std::string out = request.method + " " + connection.server.path + request.target + " HTTP/1.1\r\n";
  for (const auto& [name, value] : headers_for(request, connection, authorization))
    out.append(name).append(": ").append(value).append("\r\n");
  out.append("\r\n").append(request.body);
  return out;
}

std::string encode_chunk(std::string_view piece) {
  return fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
}

}  // namespace rayferry::http
