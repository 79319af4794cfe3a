#include "testing/memory/contract_session.h"

#include <optional>
#include <stdexcept>

namespace rayferry::memory {
namespace {

constexpr Duration kTimeout = 2min;

}  // namespace

Json ContractSession::object(const kube::Resource& resource, const std::string& name,
                             const Json& content) const {
  Json result = content;
  result.set("apiVersion", resource.api_version()).set("kind", resource.kind);
  result.edit("metadata").set("name", name).set("namespace", ns_);
  return result;
}

kube::Reply ContractSession::send(kube::Request request) {
  std::optional<kube::Reply> reply;
  const Handle call =
      api_.send(std::move(request), [&](kube::Reply received) { reply = std::move(received); });
  wait([&] { return reply.has_value(); });
  return *reply;
}

Json ContractSession::must(kube::Request request) {
  const kube::Reply reply = send(std::move(request));
  if (!reply.ok()) throw std::runtime_error(reply.error);
  return reply.body;
}

std::string ContractSession::outcome(kube::Request request) {
  const kube::Reply reply = send(std::move(request));
  const std::string& reason = reply.body["reason"].str();
  return std::to_string(reply.code) + (reason.empty() ? "" : " " + reason);
}

Json ContractSession::create(const std::string& name, const Json& content, const kube::Resource& resource) {
  return must(kube::create(resource, object(resource, name, content)));
}

kube::Request ContractSession::get(const std::string& name, const kube::Resource& resource) const {
  return kube::get(resource, {ns_, name});
}

kube::Request ContractSession::patch(const std::string& name, Json body, std::string subresource) const {
  const kube::Verb verb = body.is_array() ? kube::Verb::kJsonPatch : kube::Verb::kMergePatch;
  return {verb, kWidgets, {ns_, name}, std::move(subresource), std::move(body)};
}

kube::Request ContractSession::list(Query query, const kube::Resource& resource) const {
  return {.resource = resource, .key = {ns_, ""}, .query = std::move(query)};
}

kube::Reply ContractSession::repeat_until(const kube::Request& request,
                                          const std::function<bool(const kube::Reply&)>& done) {
  const Instant deadline = api_.clock().now() + kTimeout;
  while (api_.clock().now() < deadline) {
    if (kube::Reply reply = send(request); done(reply)) return reply;
    bool rested = false;
    const Handle pause = api_.clock().after(50ms, [&] { rested = true; });
    wait([&] { return rested; });
  }
  throw std::runtime_error("the expected answer never came for " + request.key.str() + request.path);
}

void ContractSession::watch(Query query) {
  query.emplace_back("watch", "true");
  kube::Request request = list(std::move(query));
  request.timeout = 2 * kTimeout;
  unread_.clear();
  watch_ended_ = false;
  bool open = false;
  watch_ = api_.stream(request, {.on_open = [&] { open = true; },
                                 .on_data = [this](std::string_view data) { unread_ += data; },
                                 .on_end = [this](const http::Response&) { watch_ended_ = true; }});
  wait([&] { return open || watch_ended_; });
  if (!open) throw std::runtime_error("the watch was refused");
}

Json ContractSession::next_event() {
  wait([this] { return watch_ended_ || unread_.find('\n') != std::string::npos; });
  if (unread_.empty()) return {};
  const std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return *Json::parse(line);
}

void ContractSession::wait(const std::function<bool()>& done) {
  bool late = false;
  const Handle limit = api_.clock().after(kTimeout, [&] { late = true; });
  pump_([&] { return late || done(); });
  if (!done()) throw std::runtime_error("the API server did not answer in time");
}

}  // namespace rayferry::memory
