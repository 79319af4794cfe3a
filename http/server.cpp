#include "http/server.h"

#include <charconv>
#include <set>

#include "base/file.h"
#include "base/log.h"
#include "http/socket.h"
#include "http/wire.h"

namespace rayferry::http {
namespace {

// An AdmissionReview holds two objects of up to 3 MiB.
constexpr std::size_t kRequestLimit = 8 << 20;
constexpr std::size_t kBacklogLimit = 16 << 20;
constexpr Duration kRequestTimeout = 30s;
// Longer than Go's clients keep a connection (90 s), so that they close first.
constexpr Duration kIdleTimeout = 120s;

class Session;

// What the sessions of one server share.
struct Site {
  Clock& clock;
  std::shared_ptr<Handler> handler;  // Shared, because it may destroy the server.
  std::set<std::shared_ptr<Session>> sessions;
  bool keep_alive = true;
};

// One connection: a request, its answer, and again.
class Session final : public std::enable_shared_from_this<Session>, Socket::Owner {
 public:
  Session(Site& site, Socket socket, const TlsContext& tls) : site_(&site), socket_(std::move(socket)) {
    socket_.set_owner(*this);
    if (tls) socket_.start_tls(server_session(tls));
    allow(kRequestTimeout);
  }

  // The caller must hold a reference.
  void close() {
    socket_ = {};
    timer_ = {};
    if (Site* site = std::exchange(site_, nullptr)) site->sessions.erase(shared_from_this());
    on_abandoned_ = nullptr;  // Last: it may own the reply, which closes this again.
  }

 private:
  class Reply;
  enum class Stage { kIdle, kReading, kAnswering, kClosing };

  void allow(Duration time) {
    timer_ = site_->clock.after(time, [this] { abandon(); });
  }

  void on_data(std::string_view bytes) override {
    if (stage_ == Stage::kClosing) return;
    if (stage_ != Stage::kAnswering) return read(bytes);
    early_ += bytes;
    if (early_.size() > kRequestLimit) abandon();
  }

  void on_closed(const std::string&) override { abandon(); }

  void abandon() {
    const auto self = shared_from_this();
    const auto callback = std::exchange(on_abandoned_, nullptr);
    close();
    if (callback) callback();
  }

  void read(std::string_view bytes) {
    const Reader::State state = reader_.feed(bytes);
    if (state == Reader::State::kComplete) return dispatch();
    if (state == Reader::State::kTooLarge) return refuse(413, "the request is larger than 8 MiB\n");
    if (state == Reader::State::kMalformed) return refuse(400, "the request is not valid HTTP\n");
    if (std::exchange(stage_, Stage::kReading) == Stage::kIdle) allow(kRequestTimeout);
    if (state == Reader::State::kInBody && !std::exchange(saw_head_, true) &&
        lower(header(reader_.message().headers, "Expect")) == "100-continue") {
      socket_.write(status_line(100) + "\r\n");
    }
  }

  void dispatch();

  void refuse(int status, std::string_view reason) {
    std::string out = status_line(status) + "Connection: close\r\n";
    append_body(out, reason);
    socket_.write(std::move(out));
    conclude(false);
  }

  void write(std::string bytes) {
    if (!socket_) return;
    if (socket_.unsent() <= kBacklogLimit) return socket_.write(std::move(bytes));
    socket_ = {};
    allow(0s);
  }

  void conclude(bool keep_alive) {
    if (!socket_) return;
    on_abandoned_ = nullptr;
    if (!keep_alive) {
      // Closing with input unread would reset the connection, and the answer could be lost.
      stage_ = Stage::kClosing;
      socket_.finish();
      return allow(kRequestTimeout);
    }
    if (early_.empty()) return await_request();
    timer_ = site_->clock.after(0s, [this] {
      await_request();
      read(std::exchange(early_, {}));
    });
  }

  void await_request() {
    stage_ = Stage::kIdle;
    saw_head_ = false;
    allow(kIdleTimeout);
  }

  Site* site_;  // Null once closed.
  Socket socket_;
  Stage stage_ = Stage::kIdle;
  Reader reader_{Reader::Expect::kRequest, kRequestLimit};
  bool saw_head_ = false;
  std::string early_;  // Came before the last answer had ended.
  std::function<void()> on_abandoned_;
  Handle timer_;
};

class Session::Reply final : public Responder {
 public:
  Reply(std::weak_ptr<Session> session, const Message& request, bool keep_alive)
      : session_(std::move(session)),
        keep_alive_(keep_alive),
        may_chunk_(request.is_http_1_1),
        head_only_(request.method == "HEAD") {}

  ~Reply() override {
    if (const auto session = unanswered()) session->close();
  }

  void send(Response response) override {
    const auto session = unanswered();
    if (!session || stage_ != Stage::kUnanswered) return;
    std::string out = head(response.status, response.headers);
    if (response.status == 204 || response.status == 304) {
      out += "\r\n";
    } else {
      append_body(out, response.body);
      if (head_only_) out.resize(out.size() - response.body.size());
    }
    session->write(std::move(out));
    conclude(*session);
  }

  void begin(int status, Headers headers) override {
    const auto session = unanswered();
    if (!session || stage_ != Stage::kUnanswered) return;
    stage_ = Stage::kStreaming;
    session->write(head(status, headers) + (may_chunk_ ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n"));
  }

  void write(std::string_view piece) override {
    const auto session = unanswered();
    if (!session || stage_ != Stage::kStreaming || piece.empty() || head_only_) return;
    session->write(may_chunk_ ? chunk(piece) : std::string(piece));
  }

  void end() override {
    const auto session = unanswered();
    if (!session || stage_ != Stage::kStreaming) return;
    if (may_chunk_ && !head_only_) session->write(chunk(""));
    conclude(*session);
  }

  void on_abandoned(std::function<void()> callback) override {
    if (const auto session = unanswered()) session->on_abandoned_ = std::move(callback);
  }

  std::string verified_peer(const std::string& ca_pem) const override {
    const auto session = session_.lock();
    if (!session || !session->socket_ || session->socket_.tls() == nullptr) return {};
    return verified_name(*session->socket_.tls(), ca_pem);
  }

 private:
  enum class Stage { kUnanswered, kStreaming, kEnded };

  std::shared_ptr<Session> unanswered() const {
    auto session = session_.lock();
    return stage_ != Stage::kEnded && session && session->site_ != nullptr ? session : nullptr;
  }

  std::string head(int status, const Headers& headers) const {
    const std::string flaw = flaw_in(headers);
    if (!flaw.empty()) log::error("cannot answer a request", {{"error", flaw}});
    std::string out = status_line(flaw.empty() ? status : 500);
    if (flaw.empty()) append_headers(out, headers);
    if (!keep_alive_) out += "Connection: close\r\n";
    return out;
  }

  // May destroy this object, if the callback for abandonment owns it.
  void conclude(Session& session) {
    stage_ = Stage::kEnded;
    session.conclude(keep_alive_);
  }

  std::weak_ptr<Session> session_;
  Stage stage_ = Stage::kUnanswered;
  bool keep_alive_;
  bool may_chunk_;
  bool head_only_;
};

void Session::dispatch() {
  const auto self = shared_from_this();
  const auto handler = site_->handler;
  Reader finished = std::exchange(reader_, Reader(Reader::Expect::kRequest, kRequestLimit));
  Message& request = finished.message();
  early_ = finished.surplus();
  stage_ = Stage::kAnswering;
  timer_ = {};
  auto reply = std::make_shared<Reply>(self, request, finished.keeps_alive() && site_->keep_alive);
  (*handler)({std::move(request.method), std::move(request.target), std::move(request.headers),
              std::move(request.body)},
             std::move(reply));
}

class Listener final : public Server {
 public:
  Listener(Clock& clock, std::string tls_dir, Handler handler)
      : tls_dir_(std::move(tls_dir)), site_{clock, std::make_shared<Handler>(std::move(handler))} {}
  ~Listener() override { Listener::hang_up(); }

  std::optional<Error> listen(Reactor& reactor, const std::string& host, int port) {
    const auto addresses = look_up(host.empty() ? "0.0.0.0" : host);
    if (!addresses) return Error{addresses.error()};
    // As in Go, a name's IPv4 address is preferred.
    auto address = std::ranges::find_if(*addresses, [](const auto& a) { return a.find(':') == a.npos; });
    if (address == addresses->end()) address = addresses->begin();
    auto acceptor =
        Acceptor::listen(reactor, *address, port, [this](Socket peer) { admit(std::move(peer)); });
    if (!acceptor) return Error{acceptor.error()};
    acceptor_ = std::move(*acceptor);
    return std::nullopt;
  }

  // Reading two small files costs little beside a handshake, and sees every way of replacing them.
  std::optional<Error> load_certificate() {
    if (tls_dir_.empty()) return std::nullopt;
    const auto certificate = read_file(tls_dir_ + "/tls.crt");
    if (!certificate) return Error{certificate.error()};
    const auto key = read_file(tls_dir_ + "/tls.key");
    if (!key) return Error{key.error()};
    const KeyPair identity{*certificate, *key};
    if (tls_ && identity == identity_) return std::nullopt;
    const auto tls = server_context(identity);
    if (!tls) return Error{printable(tls_dir_) + ": " + tls.error()};
    identity_ = identity;
    tls_ = *tls;
    return std::nullopt;
  }

  int port() const override { return acceptor_.port(); }

  void hang_up() override {
    for (const auto& session : std::exchange(site_.sessions, {})) session->close();
  }

  void stop_keep_alive() override { site_.keep_alive = false; }

 private:
  void admit(Socket peer) {
    const auto error = load_certificate();
    if (error && !stale_) log::warn("keeping the last good certificate", {{"error", error->value()}});
    stale_ = error.has_value();
    site_.sessions.insert(std::make_shared<Session>(site_, std::move(peer), tls_));
  }

  std::string tls_dir_;
  KeyPair identity_;
  TlsContext tls_;
  bool stale_ = false;
  Site site_;
  Acceptor acceptor_;
};

}  // namespace

Result<std::unique_ptr<Server>> make_server(Reactor& reactor, const Listen& listen, Handler handler) {
  const auto refusal = [&](const std::string& cause) {
    return Error{"cannot listen on " + printable(listen.address) + ": " + cause};
  };
  const std::size_t colon = listen.address.rfind(':');
  if (colon == std::string::npos) return refusal("expected HOST:PORT");
  std::string host = listen.address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  std::uint16_t port = 0;
  const char* end = listen.address.data() + listen.address.size();
  const auto parsed = std::from_chars(listen.address.data() + colon + 1, end, port);
  if (parsed.ec != std::errc() || parsed.ptr != end) return refusal("the port must be from 0 to 65535");

  auto server = std::make_unique<Listener>(reactor, listen.tls_dir, std::move(handler));
  if (const auto error = server->load_certificate()) return *error;
  if (const auto error = server->listen(reactor, host, port)) return refusal(error->value());
  return {std::move(server)};
}

}  // namespace rayferry::http
