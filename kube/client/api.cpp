#include "kube/client/api.h"

#include <fmt/core.h>

#include <charconv>
#include <map>
#include <set>

#include "base/log.h"
#include "kube/client/wire.h"

namespace rayferry::kube {
namespace {

constexpr int kBadRequest = 400;
constexpr int kTooManyRequests = 429;
constexpr int kMaxRepeats = 10;
constexpr int kMaxRetryAfterSeconds = 60;
constexpr std::size_t kMaxWarnings = 100;
constexpr std::size_t kMaxWarningBytes = 512;

// This names no member, and so only lets the parser cut off what is nested too deeply.
constexpr Json::Omit kNothing{"-", "-"};

// A server throttles by verb and resource, so its 429 says nothing about other requests.
std::string flow_of(const Request& request) {
  const bool watch =
      std::ranges::any_of(request.query, [](const auto& pair) { return pair.first == "watch"; });
  return fmt::format("{} {}{}", watch ? -1 : static_cast<int>(request.verb), request.resource.plural,
                     request.path);
}

Duration retry_after(const http::Response& response) {
  const std::string text = http::header(response.headers, "Retry-After");
  int seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return std::chrono::seconds(std::clamp(seconds, 1, kMaxRetryAfterSeconds));
}

// So that the server gives up when we do.
Request with_timeout(Request request, Duration timeout) {
  request.timeout = timeout;
  request.query.emplace_back("timeout",
                             format_duration(std::chrono::ceil<std::chrono::milliseconds>(timeout)));
  return request;
}

}  // namespace

struct Api::State {
  // Sorts urgent calls first, and then by age.
  struct Ticket {
    bool routine;
    std::uint64_t number;
    friend auto operator<=>(const Ticket&, const Ticket&) = default;
  };
  struct Call {
    Request request;
    std::function<void(Reply)> done;
    Instant deadline;
    int repeats = 0;
    Handle pending;  // The exchange or, while the call waits, its deadline.
  };

  Clock& clock;
  std::unique_ptr<http::Client> client;
  ApiOptions options;
  std::map<Ticket, Call> calls;
  std::set<Ticket> waiting;  // The other calls are in flight.
  std::uint64_t issued = 0;
  struct Hold {
    Instant until;
    Handle release;
  };
  std::map<std::string, Hold> holds;  // By flow.
  std::set<std::string> warnings;

  Json::Omit omit() const { return options.keep_managed_fields ? kNothing : kManagedFields; }
  bool has_room() const { return std::cmp_less(calls.size() - waiting.size(), options.max_in_flight); }

  Duration hold_on(const Request& request) const {
    const auto hold = holds.empty() ? holds.end() : holds.find(flow_of(request));
    return hold == holds.end() ? 0s : std::max<Duration>(hold->second.until - clock.now(), 0s);
  }

  void enqueue(Ticket ticket) {
    waiting.insert(ticket);
    calls.at(ticket).request.unqueued ? try_to_start(ticket) : start_waiting();
    if (!waiting.contains(ticket)) return;
    Call& call = calls.at(ticket);
    if (waiting.size() > options.max_waiting) {
      call.deadline = clock.now();
      call.pending =
          clock.after(0s, [this, ticket] { finish(ticket, {.error = "too many requests are waiting"}); });
      return;
    }
    call.pending = clock.after(call.deadline - clock.now(), [this, ticket] {
      const bool throttled = hold_on(calls.at(ticket).request) > 0s;
      finish(ticket, throttled ? Reply{.code = kTooManyRequests, .error = "the server asks us to wait"}
                               : Reply{.error = "timed out before it could be sent: the server is slow"});
    });
  }

  void start_waiting() {
    for (auto next = waiting.begin(); next != waiting.end() && has_room();) try_to_start(*next++);
  }

  void try_to_start(Ticket ticket) {
    const Call& call = calls.at(ticket);
    const Duration left = call.deadline - clock.now();
    if (left > 0s && hold_on(call.request) == 0s) start(ticket, left);
  }

  void start(Ticket ticket, Duration timeout) {
    waiting.erase(ticket);
    Call& call = calls.at(ticket);
    auto request = to_http(with_timeout(call.request, timeout), options.field_manager);
    if (!request) {
      call.pending = clock.after(0s, [this, ticket, error = request.error()] {
        finish(ticket, {.code = kBadRequest, .error = error});
      });
      return;
    }
    auto done = [this, ticket, method = request->method](http::Response response) {
      observe(method, calls.at(ticket).request, response);
      answered(ticket, std::move(response));
    };
    call.pending = client->send(std::move(*request), std::move(done));
  }

  void answered(Ticket ticket, http::Response response) {
    Call& call = calls.at(ticket);
    if (response.status == kTooManyRequests && clock.now() + hold_on(call.request) < call.deadline &&
        call.repeats++ < kMaxRepeats) {
      return enqueue(ticket);
    }
    finish(ticket, to_reply(call.request, std::move(response), omit()));
  }

  void finish(Ticket ticket, Reply reply) {
    const auto done = std::move(calls.at(ticket).done);
    drop(ticket);
    done(std::move(reply));
  }

  void drop(Ticket ticket) {
    // The callback lives until the books are straight, since it may own the handles of other calls.
    const auto call = calls.extract(ticket);
    if (!call) return;
    call.mapped().pending = {};
    waiting.erase(ticket);
    start_waiting();
  }

  void hold_back(const std::string& flow, Duration pause) {
    Hold& hold = holds[flow];
    hold.until = std::max(hold.until, clock.now() + pause);
    hold.release = clock.after(hold.until - clock.now(), [this, flow] {
      const auto over = holds.extract(flow);
      for (const Ticket ticket : std::set(waiting)) {
        if (calls.at(ticket).request.unqueued) try_to_start(ticket);
      }
      start_waiting();
    });
  }

  void observe(std::string_view method, const Request& request, const http::Response& response) {
    if (options.on_reply) options.on_reply(method, response.status);
    if (response.status == kTooManyRequests) hold_back(flow_of(request), retry_after(response));
    for (const auto& [name, value] : response.headers) {
      if (warnings.size() >= kMaxWarnings || lower(name) != "warning") continue;
      if (const auto [text, fresh] = warnings.insert(shorten(value, kMaxWarningBytes)); fresh) {
        log::warn("the API server warns", {{"cluster", options.cluster}, {"warning", *text}});
      }
    }
  }

  Handle open_stream(const Request& request, http::Request wire, const http::StreamCallbacks& callbacks) {
    const bool watch =
        std::ranges::any_of(request.query, [](const auto& pair) { return pair.first == "watch"; });
    const char* method = watch ? "WATCH" : "GET";
    const auto opened = std::make_shared<bool>(false);
    const auto on_open = [this, method, opened, next = callbacks.on_open] {
      *opened = true;
      observe(method, {}, {.status = 200});
      if (next) next();
    };
    // What a proxy's target answers says nothing about the API server.
    const bool proxied = wire.target.find("/proxy/") != std::string::npos;
    const auto on_end = [this, method, request, opened, proxied,
                         next = callbacks.on_end](http::Response response) {
      if (!*opened && !proxied) observe(method, request, response);
      next(std::move(response));
    };
    return client->stream(std::move(wire), {on_open, callbacks.on_data, on_end});
  }
};

Api::Api(Clock& clock, std::unique_ptr<http::Client> client, ApiOptions options)
    : state_(std::make_shared<State>(State{clock, std::move(client), std::move(options)})) {}

Api::~Api() = default;

Handle Api::send(Request request, std::function<void(Reply)> done) {
  const State::Ticket ticket{!request.urgent, ++state_->issued};
  const Instant deadline = clock().now() + request.timeout;
  state_->calls.emplace(ticket, State::Call{std::move(request), std::move(done), deadline});
  state_->enqueue(ticket);
  return Handle([weak = std::weak_ptr(state_), ticket] {
    if (const auto state = weak.lock()) state->drop(ticket);
  });
}

Handle Api::stream(const Request& request, http::StreamCallbacks callbacks) {
  auto wire = to_http(request, state_->options.field_manager);
  const Duration hold = state_->hold_on(request);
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

Json::Omit Api::omit() const { return state_->omit(); }

Clock& Api::clock() const { return state_->clock; }

std::size_t Api::load() const { return state_->calls.size(); }

}  // namespace rayferry::kube
