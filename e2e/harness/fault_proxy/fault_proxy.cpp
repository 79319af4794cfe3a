#include "e2e/harness/fault_proxy/fault_proxy.h"

#include <stdexcept>

#include "base/json.h"
#include "base/url.h"
#include "http/relay.h"

namespace rayferry::proxy {
namespace {

using Kind = Fault::Kind;

// This is longer than any caller's own deadline.
constexpr Duration kUpstreamTimeout = 1h;

template <typename T>
T required(Result<T> result) {
  if (!result) throw std::runtime_error("fault proxy: " + result.error());
  return std::move(*result);
}

bool is_set(const http::Request& request, const std::string& parameter) {
  const std::string value = split_target(request.target).query[parameter];
  return value == "true" || value == "1";
}

bool is_stream(const http::Request& request) { return is_set(request, "watch") || is_set(request, "follow"); }

http::Response status_answer(Fault fault) {
  if (!fault.body.empty()) return {fault.status, {}, std::move(fault.body)};
  Json body =
      R"({"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": "from the fault proxy"})"_json;
  fault.headers.emplace_back("Content-Type", "application/json");
  return {fault.status, std::move(fault.headers), body.set("code", fault.status).dump()};
}

void forward_to_service(http::StreamingClient& service, http::Request request,
                        const std::shared_ptr<http::Responder>& reply) {
  request.target = std::string(cut(request.target, "/proxy").second);
  request.timeout = kUpstreamTimeout;
  std::erase_if(request.headers, [](const auto& header) { return lower(header.first) == "authorization"; });
  const auto on_failure = [reply](http::Response response) {
    reply->send(response.status == 0 ? status_answer(Fault::answer(503)) : std::move(response));
  };
  Handle relayed = http::relay(service, std::move(request), reply, {{}, on_failure});
  reply->on_abandoned([owned = std::make_shared<Handle>(std::move(relayed))] {});
}

}  // namespace

FaultProxy::FaultProxy(http::Loop& loop, const kubeconfig::Connection& upstream, std::string tls_dir)
    : loop_(loop), tls_dir_(std::move(tls_dir)), upstream_(required(loop.client(upstream))) {
  up();
}

std::string FaultProxy::url() const { return "https://127.0.0.1:" + std::to_string(port_); }

void FaultProxy::release_delayed() {
  for (const auto& [id, call] : calls_) {
    if (call.is_delayed) forward(id);
  }
}

void FaultProxy::cut_all_connections() {
  if (!front_) return;
  front_->hang_up();
  std::erase_if(calls_, [this](const auto& call) {
    const Seen& seen = seen_[call.first];
    return seen.fault == Kind::kStall || is_stream(seen.request);
  });
}

void FaultProxy::down() {
  cut_all_connections();
  front_.reset();
}

void FaultProxy::up() {
  if (front_) return;
  const auto is_for_service = [](const http::Request& head) { return contains(head.target, "/proxy/"); };
  front_ = std::make_unique<http::testing::Http2Server>(
      loop_, port_, http::Listen{"", tls_dir_, is_for_service}, std::bind_front(&FaultProxy::receive, this));
  port_ = front_->port();
}

void FaultProxy::receive(http::Request request, std::shared_ptr<http::Responder> reply) {
  // A rule may replace itself, so this calls a copy.
  const Fault fault = rule_ ? Rule(rule_)(request) : Fault::pass();
  const std::size_t id = seen_.size();
  const bool ends_with_caller = fault.kind == Kind::kStall || is_stream(request);
  seen_.push_back({std::move(request), fault.kind});
  if (fault.kind == Kind::kDropRequest) return;
  if (fault.kind == Kind::kAnswer) return reply->send(status_answer(fault));
  if (fault.kind == Kind::kForward) return forward_to_service(*fault.service, seen_.back().request, reply);

  if (ends_with_caller) reply->on_abandoned([this, id] { calls_.erase(id); });
  Call& call = calls_[id] = {std::move(reply)};
  if (fault.kind == Kind::kDelay) {
    call.is_delayed = true;
    call.progress = loop_.after(fault.time, [this, id] { forward(id); });
  } else if (fault.kind != Kind::kStall) {
    forward(id);
  }
}

void FaultProxy::forward(std::size_t id) {
  Call& call = calls_.at(id);
  call.is_delayed = false;
  http::Request request = seen_[id].request;
  request.timeout = kUpstreamTimeout;
  if (!is_stream(request)) {
    call.progress = upstream_->send(std::move(request), std::bind_front(&FaultProxy::conclude, this, id));
    return;
  }
  // A stream does not show its head, so the fault proxy can neither pass on nor undo an encoding.
  std::erase_if(request.headers, [](const auto& header) { return lower(header.first) == "accept-encoding"; });
  forward_stream(id, std::move(request));
}

void FaultProxy::forward_stream(std::size_t id, http::Request request) {
  const char* type = is_set(request, "watch") ? "application/json" : "text/plain";
  const auto on_open = [this, id, type] {
    if (seen_[id].fault == Kind::kDropReply) return conclude(id, {200});
    seen_[id].status = 200;
    calls_.at(id).reply->begin(200, {{"Content-Type", type}});
  };
  const auto on_data = [this, id](std::string_view piece) { calls_.at(id).reply->write(piece); };
  const auto on_end = [this, id](http::Response end) {
    if (end.status / 100 != 2) return conclude(id, std::move(end));
    calls_.extract(id).mapped().reply->end();
  };
  calls_.at(id).progress = upstream_->stream(std::move(request), {on_open, on_data, on_end});
}

// Where the server gave no answer, the caller gets none either.
void FaultProxy::conclude(std::size_t id, http::Response response) {
  const auto call = calls_.extract(id);
  if (response.status == 0) return;
  seen_[id].status = response.status;
  if (seen_[id].fault != Kind::kDropReply) call.mapped().reply->send(std::move(response));
}

}  // namespace rayferry::proxy
