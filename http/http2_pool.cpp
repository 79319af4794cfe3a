#include "http/http2_pool.h"

#include "net/dial.h"

namespace rayferry::http {
namespace {

// RFC 9113 recommends that servers allow this many, and an API server does.
constexpr std::size_t kUsualMaxStreams = 100;
// The kernel repeats an unanswered SYN ever more rarely, so after this long a new try would succeed sooner.
constexpr Duration kMaxAgeToJoin = 3s;

}  // namespace

Http2Connection* Http2Pool::find(const net::TlsContext& tls) {
  std::erase_if(connections_, [](const auto& one) { return !one.second->is_open(); });
  for (const auto& [its_tls, connection] : connections_) {
    if (its_tls == tls && connection->has_room()) return connection.get();
  }
  return nullptr;
}

Handle Http2Pool::open(const net::TlsContext& tls, std::function<void(const Opened&)> done) {
  auto opening = opening_.lock();
  if (!opening || opening->tls != tls || loop_.now() > opening->began + kMaxAgeToJoin) {
    opening_ = opening = std::make_shared<Opening>(Opening{tls, loop_.now()});
    opening->dial = net::dial(
        loop_, connection_, tls, net::Protocols::kHttp1OrHttp2,
        [this, weak = opening_](Result<net::Socket> socket) { opened(weak.lock(), std::move(socket)); });
  }
  return Handle([opening, waiter = std::make_shared<Handle>(opening->waiters.add(std::move(done)))] {});
}

void Http2Pool::opened(const std::shared_ptr<Opening>& opening, Result<net::Socket> socket) {
  if (opening_.lock() == opening) opening_.reset();
  if (!socket) return opening->waiters.notify(Error{socket.error()});
  if (socket->speaks_http2()) {
    const std::size_t max_streams = connections_.empty()
                                        ? kUsualMaxStreams
                                        : std::max<std::size_t>(connections_.back().second->max_streams(), 1);
    connections_.emplace_back(opening->tls,
                              std::make_shared<Http2Connection>(loop_, std::move(*socket), max_streams));
  } else {
    give_up();
  }
  opening->waiters.notify(&*socket);
}

}  // namespace rayferry::http
