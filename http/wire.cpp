#include "http/wire.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

namespace rayferry::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;

// Room for many Warning headers, and for a token that lists many groups.
constexpr std::size_t kHeadLimit = 256 << 10;

bool is_token(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return beast::http::detail::is_token_char(c) != 0; });
}

bool is_control(unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }

bool is_ours_to_write(const std::string& name) {
  static constexpr std::array<beast::string_view, 5> kNames = {"Host", "Connection", "Content-Length",
                                                               "Transfer-Encoding", "Expect"};
  return std::ranges::any_of(kNames, [&](beast::string_view ours) { return beast::iequals(name, ours); });
}

}  // namespace

class Reader::Parser {
 public:
  virtual ~Parser() = default;
  // Drops from `bytes` what it has used.
  virtual State consume(std::string_view& bytes) = 0;
  virtual bool ends_at_close() = 0;
  virtual bool keeps_alive() const = 0;

  Message message;
  std::uint64_t announced_size = 0;
};

template <bool kIsRequest>
class Reader::BeastParser final : public Parser, beast::http::basic_parser<kIsRequest> {
 public:
  explicit BeastParser(bool head_only) {
    this->eager(true);
    this->skip(head_only);
    this->header_limit(kHeadLimit);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  State consume(std::string_view& bytes) override {
    error_code error;
    while (!bytes.empty() && !this->is_done() && !error) {
      bytes.remove_prefix(this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    }
    if (error && error != beast::http::error::need_more) return State::kMalformed;
    if (this->is_done()) return State::kComplete;
    return this->is_header_done() ? State::kInBody : State::kInHead;
  }

  bool ends_at_close() override { return this->is_header_done() && this->need_eof(); }
  bool keeps_alive() const override { return this->is_done() && this->keep_alive() && message.is_http_1_1; }

 private:
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, error_code&) override {
    message.method = method;
    message.target = target;
    message.is_http_1_1 = version == 11;
  }
  void on_response_impl(int status, Text, int version, error_code& error) override {
    if (status < 100) error = beast::http::error::bad_status;
    message.status = status;
    message.is_http_1_1 = version == 11;
  }
  void on_field_impl(beast::http::field, Text name, Text value, error_code&) override {
    const bool is_trailer = this->is_header_done();
    if (!is_trailer) message.headers.emplace_back(name, value);
  }
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& size, error_code&) override {
    announced_size = size.value_or(0);
  }
  std::size_t on_body_impl(Text piece, error_code&) override {
    message.body.append(piece.data(), piece.size());
    return piece.size();
  }
  void on_chunk_header_impl(std::uint64_t, Text, error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text piece, error_code& error) override {
    return on_body_impl(piece, error);
  }
  void on_finish_impl(error_code&) override {}
};

Reader::Reader(Expect expect, std::size_t body_limit)
    : expect_(expect), body_limit_(body_limit), parser_(new_parser()) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::unique_ptr<Reader::Parser> Reader::new_parser() const {
  if (expect_ == Expect::kRequest) return std::make_unique<BeastParser<true>>(false);
  return std::make_unique<BeastParser<false>>(expect_ == Expect::kResponseHead);
}

Reader::State Reader::feed(std::string_view bytes) {
  if (!unparsed_.empty()) bytes = unparsed_.append(bytes);
  const State state = parse(bytes);
  if (bytes.size() != unparsed_.size()) unparsed_ = std::string(bytes);
  if (state != State::kComplete && unparsed_.size() > kHeadLimit) return State::kMalformed;
  const bool announces_too_much = expect_ == Expect::kRequest && parser_->announced_size > body_limit_;
  return announces_too_much || message().body.size() > body_limit_ ? State::kTooLarge : state;
}

Reader::State Reader::parse(std::string_view& bytes) {
  while (true) {
    const State state = parser_->consume(bytes);
    if (state != State::kComplete || message().status / 100 != 1) return state;
    parser_ = new_parser();
  }
}

bool Reader::ends_at_close() { return parser_->ends_at_close(); }
Message& Reader::message() { return parser_->message; }
bool Reader::keeps_alive() const { return parser_->keeps_alive(); }

std::string flaw_in(const Request& request) {
  if (!is_token(request.method)) return "the request's method is not valid";
  if (!request.target.starts_with('/') ||
      std::ranges::any_of(request.target, [](unsigned char c) { return c <= ' ' || c >= 0x7f; })) {
    return "the request's target is not an encoded path";
  }
  return flaw_in(request.headers);
}

std::string flaw_in(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!is_token(name)) return "a header's name is not valid";
    if (std::ranges::any_of(value, is_control)) return "the " + name + " header holds a control character";
  }
  return {};
}

void append_headers(std::string& out, const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!is_ours_to_write(name)) out.append(name).append(": ").append(value).append("\r\n");
  }
}

void append_body(std::string& out, std::string_view body) {
  out.append("Content-Length: ").append(std::to_string(body.size())).append("\r\n\r\n").append(body);
}

std::string status_line(int status) {
  const auto reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
  return fmt::format("HTTP/1.1 {} {}\r\n", status, std::string_view(reason.data(), reason.size()));
}

std::string chunk(std::string_view piece) { return fmt::format("{:x}\r\n{}\r\n", piece.size(), piece); }

std::string host_and_port(const std::string& host, int port) {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

}  // namespace rayferry::http
