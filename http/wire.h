#pragma once

#include "http/client.h"

// These functions turn HTTP/1.1 messages into bytes and back. They do no I/O.
namespace rayferry::http {

inline constexpr int kSwitchingProtocols = 101;
// This leaves room for many Warning headers, and for a token that lists many groups.
inline constexpr std::size_t kMaxHeadBytes = 256 << 10;

// A Message is a request or a response, as far as it has arrived. The caller may take the body away between
// reads.
struct Message : Request {
  int status = 0;  // Only a response has a status.
  bool is_http_1_1 = false;
};

template <bool kIsRequest>
class MessageParser;

// A ResponseReader reads one response from pieces of any size. It skips interim (1xx) responses,
// except for 101, after which the connection carries another protocol.
class ResponseReader {
 public:
  enum class State { kInHead, kInBody, kComplete, kTooLarge, kMalformed };

  // `max_body_bytes` limits what is left in Message::body. The response to a HEAD request is `head_only`.
  explicit ResponseReader(std::size_t max_body_bytes, bool head_only = false);
  ~ResponseReader();

  State feed(std::string_view bytes);
  // Returns true if a clean close of the connection would complete the response.
  bool ends_at_close() const;
  // Returns true if the response is complete, and the connection can carry another request.
  bool keeps_alive() const;
  Message& message();
  // Returns what has arrived after a complete response.
  const std::string& rest() const { return unparsed_; }

 private:
  void start_message();

  std::size_t max_body_bytes_;
  bool head_only_;
  std::unique_ptr<MessageParser<false>> parser_;
  std::string unparsed_;
};

// These fail on text that would break out of its place in a message. An error never quotes a header's value.
Result<> validate(const Request& request);
Result<> validate(const Headers& headers);

// Returns true for a header that describes the connection or the framing. Only this folder writes those.
bool is_framing_header(const std::string& name);
// Returns the headers to send, of which the first is Host. The request must be valid. `authorization` may be
// empty.
Headers headers_for(const Request& request, const kubeconfig::Connection& connection,
                    const std::string& authorization);
std::string encode(const Request& request, const kubeconfig::Connection& connection,
                   const std::string& authorization);
// An empty piece gives the chunk that ends a body.
std::string encode_chunk(std::string_view piece);

}  // namespace rayferry::http
