#include "kube/client/api.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/log.h"
#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr int kBadRequest = 400;
constexpr int kTooManyRequests = 429;
constexpr int kMaxRetries = 10;
constexpr int kMaxRetryAfterSeconds = 60;
constexpr std::size_t kMaxWarnings = 100;
constexpr std::size_t kMaxWarningBytes = 512;

// A server throttles by verb and resource, so its 429 says nothing about other requests.
std::string flow_of(const Request& request) {
  return fmt::format("{} {}{}", request.has_parameter("watch") ? -1 : static_cast<int>(request.verb),
                     request.resource.plural, request.path);
}

Duration retry_after(const http::Response& response) {
  const std::int64_t seconds = parse_integer(http::header(response.headers, "Retry-After")).value_or(1);
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 1, kMaxRetryAfterSeconds));
}

// The timeout is also sent to the server, so that it gives up when the client does.
Request with_timeout(Request request, Duration timeout) {
  request.timeout = timeout;
  request.query.emplace_back("timeout",
                             format_duration(std::chrono::ceil<std::chrono::milliseconds>(timeout)));
  return request;
}

}  // namespace

struct Api::State {
  // This sorts urgent calls first, and then older ones.
  struct CallId {
    bool routine;
    std::uint64_t number;
    friend auto operator<=>(const CallId&, const CallId&) = default;
  };
  struct Call {
    Request request;
    std::function<void(Reply)> done;
    Instant deadline;
    int retries = 0;
    Handle pending;  // This is the HTTP exchange or, while the call waits, the timer for its deadline.
  };

  Clock& clock;
  std::shared_ptr<http::Client> client;
  ApiOptions options;
  std::map<CallId, Call> calls;
  std::set<CallId> waiting;  // The other calls are in flight.
  std::uint64_t issued = 0;
  struct Throttle {
    Instant until;
    Handle release;
  };
  std::map<std::string, Throttle> throttles;  // The key is the result of flow_of.
  std::set<std::string> warnings;

  JsonParseOptions parse_options() const {
    return options.keep_managed_fields ? JsonParseOptions{.truncate_deep_values = true} : kManagedFields;
  }
  bool has_room() const { return std::cmp_less(calls.size() - waiting.size(), options.max_in_flight); }

  Duration throttle_delay(const Request& request) const {
    const auto hold = throttles.empty() ? throttles.end() : throttles.find(flow_of(request));
    return hold == throttles.end() ? 0s : std::max<Duration>(hold->second.until - clock.now(), 0s);
  }

  void enqueue(CallId id) {
    waiting.insert(id);
    calls.at(id).request.unqueued ? try_to_start(id) : start_waiting();
    if (!waiting.contains(id)) return;
    Call& call = calls.at(id);
    if (waiting.size() > options.max_waiting) {
      call.deadline = clock.now();
      call.pending = clock.after(0s, [this, id] { finish(id, {.error = "too many requests are waiting"}); });
      return;
    }
    call.pending = clock.after(call.deadline - clock.now(), [this, id] { expire(id); });
  }

  void expire(CallId id) {
    if (throttle_delay(calls.at(id).request) > 0s)
      return finish(id, {.code = kTooManyRequests, .error = "the server asks us to wait"});
    finish(id, {.error = "the request timed out before it could be sent, because the server is slow"});
  }

  void start_waiting() {
    for (auto next = waiting.begin(); next != waiting.end() && has_room();) try_to_start(*next++);
  }

  void try_to_start(CallId id) {
    Call& call = calls.at(id);
    const Duration timeout = call.deadline - clock.now();
    if (timeout <= 0s || throttle_delay(call.request) > 0s) return;
    waiting.erase(id);
    auto request = to_http(with_timeout(call.request, timeout), options.field_manager);
    if (!request) {
      call.pending = clock.after(
          0s, [this, id, error = request.error()] { finish(id, {.code = kBadRequest, .error = error}); });
      return;
    }
    auto done = [this, id, method = request->method](http::Response response) {
      observe(method, calls.at(id).request, response);
      answered(id, std::move(response));
    };
    call.pending = client->send(std::move(*request), std::move(done));
  }

  void answered(CallId id, http::Response response) {
    Call& call = calls.at(id);
    if (response.status == kTooManyRequests && clock.now() + throttle_delay(call.request) < call.deadline &&
        call.retries++ < kMaxRetries) {
      return enqueue(id);
    }
    finish(id, to_reply(call.request, std::move(response), parse_options()));
  }

  void finish(CallId id, Reply reply) {
    const auto done = std::move(calls.at(id).done);
    drop(id);
    done(std::move(reply));
  }

  void drop(CallId id) {
    // The call is destroyed last, because its callback may own the handles of other calls.
    const auto call = calls.extract(id);
    if (!call) return;
    call.mapped().pending = {};
    waiting.erase(id);
    start_waiting();
  }

  void start_throttle(const std::string& flow, Duration pause) {
    Throttle& hold = throttles[flow];
    hold.until = std::max(hold.until, clock.now() + pause);
    hold.release = clock.after(hold.until - clock.now(), [this, flow] {
      const auto over = throttles.extract(flow);
      for (const CallId id : std::set(waiting)) {
        if (calls.at(id).request.unqueued) try_to_start(id);
      }
      start_waiting();
    });
  }

  void observe(std::string_view method, const Request& request, const http::Response& response) {
    if (options.on_reply) options.on_reply(method, response.status);
    if (response.status == kTooManyRequests) start_throttle(flow_of(request), retry_after(response));
    for (const auto& [name, value] : response.headers) {
      if (warnings.size() >= kMaxWarnings || lower(name) != "warning") continue;
      if (const auto [text, fresh] = warnings.insert(shorten(value, kMaxWarningBytes)); fresh) {
        log::warn("the API server warns", {{"cluster", options.cluster}, {"warning", *text}});
      }
    }
  }

  Handle open_stream(const Request& request, http::Request wire, const http::StreamCallbacks& callbacks) {
    const char* method = request.has_parameter("watch") ? "WATCH" : "GET";
    const auto opened = std::make_shared<bool>(false);
    const auto on_open = [this, method, opened, next = callbacks.on_open] {
      *opened = true;
      observe(method, {}, {.status = 200});
      if (next) next();
    };
    // A response from behind the API server's proxy says nothing about the API server itself.
    const bool proxied = wire.target.find("/proxy/") != std::string::npos;
    const auto on_end = [this, method, request, opened, proxied,
                         next = callbacks.on_end](http::Response response) {
      if (!*opened && !proxied) observe(method, request, response);
      next(std::move(response));
    };
    return client->stream(std::move(wire), {on_open, callbacks.on_data, on_end});
  }
};

Api::Api(Clock& clock, std::shared_ptr<http::Client> client, ApiOptions options)
    : state_(std::make_shared<State>(State{clock, std::move(client), std::move(options)})) {}

Api::~Api() = default;

Handle Api::send(Request request, std::function<void(Reply)> done) {
  const State::CallId id{!request.urgent, ++state_->issued};
  const Instant deadline = clock().now() + request.timeout;
  state_->calls.emplace(id, State::Call{std::move(request), std::move(done), deadline});
  state_->enqueue(id);
  return Handle([weak = std::weak_ptr(state_), id] {
    if (const auto state = weak.lock()) state->drop(id);
  });
}

Handle Api::stream(const Request& request, http::StreamCallbacks callbacks) {
  auto wire = to_http(request, state_->options.field_manager);
  const Duration hold = state_->throttle_delay(request);
  if (wire && hold <= 0s) return state_->open_stream(request, std::move(*wire), callbacks);

  const auto exchange = std::make_shared<Handle>();
  const auto later = [weak = std::weak_ptr(state_), request, wire, callbacks, slot = exchange.get()] {
    if (weak.expired()) return;
    if (!wire) return callbacks.on_end({.status = kBadRequest, .body = wire.error()});
    *slot = weak.lock()->open_stream(request, *wire, callbacks);
  };
  return Handle([exchange, timer = std::make_shared<Handle>(clock().after(hold, later))] {
    *timer = {};
    *exchange = {};
  });
}

JsonParseOptions Api::parse_options() const { return state_->parse_options(); }

Clock& Api::clock() const { return state_->clock; }

}  // namespace rayferry::kube
