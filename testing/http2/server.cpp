#include "testing/http2/server.h"

#include <openssl/ssl.h>

#include "base/file.h"
#include "http/nghttp2.h"
#include "testing/http2/session.h"

namespace rayferry::http::testing {
namespace {

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error("HTTP/2 server: " + result.error());
  return std::move(*result);
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void*) {
  const int found =
      nghttp2_select_next_protocol(const_cast<unsigned char**>(chosen), size, offered, offered_size);
  return found < 0 ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
}

// One end of a pipe between two sockets. It is not read while the other end is behind.
struct PipeEnd final : net::Socket::Owner {
  void on_ready() override { other->socket.pause(false); }
  void on_data(std::string_view bytes) override {
    other->socket.write(bytes);
    socket.pause(other->socket.unsent() > 0);
  }
  void on_drained() override { other->socket.pause(false); }
  void on_closed(const std::string&) override { std::exchange(on_end, nullptr)(); }

  net::Socket socket;
  PipeEnd* other = nullptr;
  std::function<void()> on_end;
};

}  // namespace

// A Peer is one connection, from its handshake onwards.
class Http2Server::Peer final : net::Socket::Owner {
 public:
  Peer(Http2Server& server, int descriptor) : server_(server) {
    outer_.socket = net::Socket::adopt(server.loop_, descriptor, *this);
    net::TlsSession tls(SSL_new(server.tls_.get()), SSL_free);
    SSL_set_accept_state(tls.get());
    outer_.socket.start_tls(std::move(tls));
  }

  std::shared_ptr<Http2Session> session;

 private:
  void on_ready() override {
    const auto end = [this] { leave(); };
    if (outer_.socket.speaks_http2()) {
      session = std::make_shared<Http2Session>(
          server_.loop_, std::move(outer_.socket),
          Http2Session::Options{server_.handler_, end, server_.max_streams, server_.refuse_with});
      return;
    }
    outer_.other = &inner_;
    inner_.other = &outer_;
    outer_.on_end = inner_.on_end = end;
    outer_.socket.set_owner(outer_);
    outer_.socket.pause(true);
    outer_.socket.outwait_slow_reader();
    inner_.socket = net::Socket::connect(server_.loop_, "127.0.0.1", server_.http1_->port(), inner_);
    inner_.socket.outwait_slow_reader();
  }
  void on_data(std::string_view) override {}
  void on_closed(const std::string&) override { leave(); }
  void leave() {
    server_.peers_.remove_if([this](const Peer& other) { return &other == this; });
  }

  Http2Server& server_;
  PipeEnd outer_, inner_;
};

Http2Server::Http2Server(Loop& loop, int port, const Listen& listen, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      tls_(must(net::server_context(
          {must(read_file(listen.tls_dir + "/tls.crt")), must(read_file(listen.tls_dir + "/tls.key"))}))),
      http1_(must(loop.serve({"127.0.0.1:0", "", listen.streams}, handler_))),
      acceptor_(must(net::Acceptor::listen(
          loop, "127.0.0.1", port, [this](int descriptor) { peers_.emplace_back(*this, descriptor); }))) {
  SSL_CTX_set_alpn_select_cb(tls_.get(), choose_protocol, nullptr);
}

Http2Server::~Http2Server() = default;

void Http2Server::hang_up() {
  http1_->hang_up();
  peers_.clear();
}

void Http2Server::stop_keep_alive() {
  for (const Peer& peer : peers_) {
    if (peer.session) peer.session->go_away();
  }
}

void Http2Server::fall_silent() {
  for (const Peer& peer : peers_) {
    if (peer.session) peer.session->fall_silent();
  }
}

std::size_t Http2Server::connections() const { return peers_.size(); }

}  // namespace rayferry::http::testing
