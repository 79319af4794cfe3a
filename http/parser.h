#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "http/wire.h"

// This header is private to http/, because it includes Beast.
namespace rayferry::http {

namespace beast = boost::beast;

// Beast parses into a Message through this class. Its ready-made parser is not safe here: it mixes a peer's
// trailers into the headers that a front proxy has vouched for, and it throws on a header above 64 KiB.
template <bool kIsRequest>
class MessageParser : public beast::http::basic_parser<kIsRequest> {
 public:
  MessageParser() { this->header_limit(kMaxHeadBytes); }
  bool keeps_alive() const { return this->is_done() && this->keep_alive() && message.is_http_1_1; }

  Message message;

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Code&) override {
    message.method = method;
    message.target = target;
    message.is_http_1_1 = version == 11;
  }
  void on_response_impl(int status, Text, int version, Code& error) override {
    if (status < 100) error = beast::http::error::bad_status;
    message.status = status;
    message.is_http_1_1 = version == 11;
  }
  void on_field_impl(beast::http::field, Text name, Text value, Code&) override {
    const bool is_trailer = this->is_header_done();
    if (!is_trailer) message.headers.emplace_back(name, value);
  }
  std::size_t on_body_impl(Text piece, Code&) override {
    message.body.append(piece.data(), piece.size());
    return piece.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text piece, Code& error) override {
    return on_body_impl(piece, error);
  }
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}
};

}  // namespace rayferry::http
