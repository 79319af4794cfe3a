#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "http/client.h"

// HTTP/1.1 messages to and from bytes, with no I/O.
namespace rayferry::http {

struct Message {
  std::string method;  // Of a request.
  std::string target;
  int status = 0;  // Of a response.
  bool is_http_1_1 = false;
  Headers headers;
  std::string body;  // As much as has come. The caller may take it away between feeds.
};

// Reads one message, in pieces of any size. Interim (1xx) responses are skipped.
class Reader {
 public:
  enum class Expect { kRequest, kResponse, kResponseHead };
  enum class State { kInHead, kInBody, kComplete, kTooLarge, kMalformed };

  // `body_limit` applies to what stands in Message::body.
  Reader(Expect expect, std::size_t body_limit);
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  State feed(std::string_view bytes);
  // The peer has closed in good order. True if that completes the message.
  bool ends_at_close();

  Message& message();
  bool keeps_alive() const;
  // What came after a complete message.
  const std::string& surplus() const { return unparsed_; }

 private:
  class Parser;
  template <bool kIsRequest>
  class BeastParser;

  std::unique_ptr<Parser> new_parser() const;
  State parse(std::string_view& bytes);

  Expect expect_;
  std::size_t body_limit_;
  std::unique_ptr<Parser> parser_;
  std::string unparsed_;
};

// Why the request cannot be written as it stands; empty if it can. Never quotes a header's value.
std::string flaw_in(const Request& request);
std::string flaw_in(const Headers& headers);

// Leaves out those that describe the connection or the framing, which this folder alone writes.
void append_headers(std::string& out, const Headers& headers);
// Ends the head too.
void append_body(std::string& out, std::string_view body);
std::string status_line(int status);
// An empty piece gives the last chunk.
std::string chunk(std::string_view piece);
// "host:port", with brackets around an IPv6 address.
std::string host_and_port(const std::string& host, int port);

}  // namespace rayferry::http
