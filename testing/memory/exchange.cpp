#include "testing/memory/exchange.h"

#include <fmt/core.h>

#include "base/url.h"
#include "testing/memory/status.h"

namespace rayferry::memory {
namespace {

constexpr Duration kTcpGivesUp = 30s;
constexpr const char* kReset = "connection reset by peer";

http::Response server_error(Clock& clock) {
  if (happens(0.3, clock)) return {502, {{"Content-Type", "text/html"}}, "<html>Bad Gateway</html>"};
  return to_response(happens(0.5, clock) ? failure(500, "InternalError", "the storage has failed")
                                         : failure(504, "Timeout", "the request did not complete in time"));
}

http::Response throttled(std::chrono::seconds retry_after) {
  http::Response response =
      to_response(failure(429, "TooManyRequests", "too many requests",
                          Json::object({{"retryAfterSeconds", std::int64_t{retry_after.count()}}})));
  response.headers.emplace_back("Retry-After", std::to_string(retry_after.count()));
  return response;
}

void trace(const Link& link, std::string_view summary, std::string_view what) {
  if (link.fabric.trace)
    link.fabric.trace(fmt::format("{} -> {} {}: {}", link.process, link.host, summary, what));
}

}  // namespace

// Its calls do nothing once the caller has hung up.
class Exchange::ServerEnd : public http::Responder {
 public:
  explicit ServerEnd(std::weak_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}

  void send(http::Response response) override {
    if (const auto exchange = exchange_.lock()) exchange->answer(std::move(response));
  }
  void begin(int status, http::Headers headers) override {
    head_ = {status, std::move(headers)};
    if (const auto exchange = exchange_.lock()) exchange->enqueue(Step::kOpen, {});
  }
  void write(std::string_view piece) override {
    const auto exchange = exchange_.lock();
    if (exchange && exchange->callbacks_.on_data) return exchange->stream(piece);
    if (exchange) head_.body += piece;
  }
  void end() override {
    if (const auto exchange = exchange_.lock()) exchange->enqueue(Step::kEnd, std::move(head_));
  }
  void on_abandoned(std::function<void()> callback) override {
    if (const auto exchange = exchange_.lock()) exchange->on_abandoned_ = std::move(callback);
  }
  // Requests arrive whole here, and the caller takes each piece at once.
  bool is_full() const override { return false; }
  void pause(bool /*paused*/) override {}
  void listen(Listener /*listener*/) override {}
  void abort() override { send({.error = "the server closed the connection"}); }
  std::string verified_peer(const std::string& /*ca_pem*/) const override { return {}; }

 private:
  std::weak_ptr<Exchange> exchange_;
  http::Response head_;
};

Exchange::Exchange(std::shared_ptr<Link> link, http::StreamCallbacks callbacks)
    : link_(std::move(link)), clock_(link_->fabric.clock()), callbacks_(std::move(callbacks)) {}

Exchange::~Exchange() {
  if (on_abandoned_) on_abandoned_();
}

void Exchange::start(http::Request request) {
  if (link_->fabric.trace) {
    summary_ = (is_watch(request) ? "WATCH" : request.method) + " " + split_target(request.target).path;
  }
  fail_after(request.timeout, "timed out");
  const Partition partition = link_->faults.partition;
  if (partition == Partition::kSilent) return on_break(partition);
  if (partition == Partition::kRefused || link_->fabric.find(link_->host) == nullptr) {
    return fail("connection refused");
  }
  breaks_ = link_->on_break.add([this](Partition how) { on_break(how); });
  const Fate fate = draw_fate(link_->faults, request, clock_);
  trace(request.body.empty() ? std::string(describe(fate))
                             : fmt::format("{} {}", describe(fate), shorten(request.body, 400)));
  dispatch(std::move(request), fate);
}

void Exchange::dispatch(http::Request request, Fate fate) {
  const Faults& faults = link_->faults;
  const Duration transit = std::min(transit_time(faults, clock_), request.timeout + faults.max_lateness);
  switch (fate) {
    case Fate::kServed:
      return forward(std::move(request), transit, true);
    case Fate::kLostRequest:
      return lose_answer();
    case Fate::kLostReply:
      forward(std::move(request), transit, false);
      return lose_answer();
    case Fate::kLateWrite: {
      const Duration delay = request.timeout + up_to(faults.max_lateness, clock_);
      return forward(std::move(request), delay, false);
    }
    case Fate::kConflict:
      link_->fabric.carry(
          transit, [link = link_, request] { link->fabric.find(link->host)->get_in_ahead_of(request); });
      return forward(std::move(request), transit, true);
    case Fate::kExpired:
      if (!is_watch(request)) return answer(to_response(expired()));
      return answer({.status = 200, .body = watch_event("ERROR", expired().body.dump())});
    case Fate::kThrottled:
      return answer(throttled(faults.retry_after));
    case Fate::kErrorBefore:
      return answer(server_error(clock_));
    case Fate::kErrorAfter:
      forward(std::move(request), transit, false);
      return enqueue(Step::kEnd, server_error(clock_), transit);
  }
}

void Exchange::forward(http::Request request, Duration delay, bool answered) {
  const std::weak_ptr<Exchange> caller = answered ? weak_from_this() : std::weak_ptr<Exchange>();
  link_->fabric.carry(delay, [link = link_, caller, summary = summary_, request = std::move(request)] {
    if (caller.expired() && request.method == "GET") return;
    if (caller.expired()) memory::trace(*link, summary, "arrives, with nobody to hear the answer");
    link->fabric.find(link->host)->handle(request, std::make_shared<ServerEnd>(caller), link->process);
  });
}

void Exchange::answer(http::Response response) {
  if (callbacks_.on_data && response.status / 100 == 2) {
    enqueue(Step::kOpen, {});
    enqueue(Step::kData, {.body = std::exchange(response.body, {})});
  }
  enqueue(Step::kEnd, std::move(response));
}

void Exchange::stream(std::string_view data) {
  if (deaf_) return;
  const Faults& faults = link_->faults;
  if (happens(faults.half_open, clock_)) {
    trace("falls silent");
    deaf_ = true;
  } else if (happens(faults.cut_watch, clock_)) {
    const auto kept = static_cast<std::size_t>(clock_.random() * static_cast<double>(data.size()));
    if (kept > 0) enqueue(Step::kData, {.body = std::string(data.substr(0, kept))});
    fail(kReset);
  } else {
    const Duration lag = happens(faults.lagging_watch, clock_) ? up_to(faults.max_lag, clock_) : 0s;
    if (lag > 0s) trace("lags by " + format_duration(lag));
    enqueue(Step::kData, {.body = std::string(data)}, lag);
  }
}

void Exchange::lose_answer() {
  if (happens(0.5, clock_)) fail(kReset);
}

void Exchange::fail(std::string error) { enqueue(Step::kEnd, {.error = std::move(error)}); }

void Exchange::on_break(Partition partition) {
  deaf_ = true;
  inbox_.clear();
  delivery_ = {};
  if (partition == Partition::kSilent) return fail_after(kTcpGivesUp, "connection timed out");
  fail_after(link_->faults.latency, kReset);
}

// This has no effect if the exchange is due to fail sooner.
void Exchange::fail_after(Duration delay, std::string error) {
  if (delay >= deadline_ - clock_.now()) return;
  deadline_ = clock_.now() + delay;
  timeout_ = clock_.after(delay, [this, error = std::move(error)] { deliver(Step::kEnd, {.error = error}); });
}

void Exchange::enqueue(Step step, http::Response content, Duration lag) {
  if (deaf_) return;
  deaf_ = step == Step::kEnd;
  inbox_.push_back({step, std::move(content), clock_.now() + transit_time(link_->faults, clock_) + lag});
  if (inbox_.size() == 1) arm();
}

void Exchange::arm() {
  delivery_ = clock_.after(inbox_.front().due - clock_.now(), [this] {
    Piece piece = std::move(inbox_.front());
    inbox_.pop_front();
    if (!inbox_.empty()) arm();
    deliver(piece.step, std::move(piece.content));
  });
}

void Exchange::deliver(Step step, http::Response content) {
  const auto alive = shared_from_this();  // A callback may cancel the exchange.
  if (step == Step::kOpen && callbacks_.on_open) callbacks_.on_open();
  if (step == Step::kData) callbacks_.on_data(content.body);
  if (step != Step::kEnd) return;
  trace(content.status == 0 ? content.error : std::to_string(content.status));
  callbacks_.on_end(std::move(content));
}

void Exchange::trace(std::string_view what) const { memory::trace(*link_, summary_, what); }

}  // namespace rayferry::memory
