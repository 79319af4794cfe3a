#pragma once

#include <set>

#include "http/credentials.h"
#include "http/http2_pool.h"
#include "http/pool.h"
#include "http/stream.h"
#include "http/wire.h"

// This header is private to http/.
namespace rayferry::http {

class Exchange;

// A Transport is the real Client. It holds what the exchanges of one client share.
struct Transport final : StreamingClient {
  Transport(net::Loop& loop, kubeconfig::Connection settings);
  ~Transport() override;

  Handle send(Request request, std::function<void(Response)> done) override;
  Handle stream(Request request, StreamCallbacks callbacks) override;
  std::unique_ptr<Stream> call(Request request, CallListener listener) override;
  Handle start(const std::shared_ptr<Exchange>& exchange);

  net::Loop& loop;
  kubeconfig::Connection connection;
  Authenticator authenticator;
  Pool pool;
  Http2Pool http2_pool;
  std::set<std::shared_ptr<Exchange>> exchanges;
};

// An Exchange takes one request from fetching its credentials to reading its response. A subclass decides
// what becomes of that response.
class Exchange : public std::enable_shared_from_this<Exchange>,
                 protected net::Socket::Owner,
                 Http2Connection::Receiver {
 public:
  Exchange(Transport& transport, Request request) : transport_(&transport), request_(std::move(request)) {}
  virtual ~Exchange() = default;

  void start();
  // The caller must hold a reference, because this drops the one that the Transport holds.
  void cancel();

 protected:
  // An exchange that returns false gets an HTTP/1.1 connection to itself.
  virtual bool may_share_connection() const = 0;
  virtual void on_sent() {}
  // This is called whenever more of the response has arrived, from its head onwards.
  virtual void on_progress() = 0;
  virtual void on_complete() = 0;
  virtual void fail(const std::string& error) = 0;

  void on_data(std::string_view bytes) override;
  void on_closed(const std::string& error) override;
  void authenticate();
  // Hands the connection to the pool, if it can carry another request.
  void release_connection();
  Message& response() { return reader_ ? reader_->message() : http2_response_; }

  Transport* transport_;  // This is null once the exchange has ended.
  Request request_;
  Credentials credentials_;
  net::Socket socket_;
  std::optional<ResponseReader> reader_;
  Handle deadline_;

 private:
  void on_response(bool is_complete) override;
  void on_stream_failure(Http2Connection::Failure failure, const std::string& error) override;

  bool uses_http2() const;
  void disconnect();
  void connect(const Credentials& credentials);
  void open_connection();
  void transmit(net::Socket socket);
  void transmit(Http2Connection& connection);

  const char* activity_ = "";
  // This is true while nothing has arrived on a connection that came from a pool.
  bool may_be_stale_ = false;
  int refusals_ = 0;
  Message http2_response_;
  std::weak_ptr<Http2Connection> shared_;
  Handle stream_;
  Handle preparation_;
};

}  // namespace rayferry::http
