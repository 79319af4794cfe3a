#pragma once

#include <string>
#include <utility>
#include <vector>

#include "testing/memory/contract.h"

namespace rayferry::memory {

// Blocking calls in a namespace of their own. A wait that runs out throws std::runtime_error.
class ContractSession {
 public:
  using Query = std::vector<std::pair<std::string, std::string>>;

  ContractSession(kube::Api& api, const Pump& pump, std::string ns)
      : api_(api), pump_(pump), ns_(std::move(ns)) {}

  const std::string& ns() const { return ns_; }
  Json object(const kube::Resource& resource, const std::string& name, const Json& content = {}) const;

  kube::Reply send(kube::Request request);
  // Throws unless the request succeeds.
  Json must(kube::Request request);
  // Returns a text such as "200" or "409 Conflict".
  std::string outcome(kube::Request request);
  Json create(const std::string& name, const Json& content = {}, const kube::Resource& resource = kWidgets);
  kube::Request get(const std::string& name, const kube::Resource& resource = kWidgets) const;
  kube::Request patch(const std::string& name, Json body, std::string subresource = {}) const;
  kube::Request list(Query query = {}, const kube::Resource& resource = kWidgets) const;
  kube::Reply repeat_until(const kube::Request& request, const std::function<bool(const kube::Reply&)>& done);

  // Watches widgets, in place of any earlier watch.
  void watch(Query query);
  // Returns null once the watch has ended.
  Json next_event();

 private:
  void wait(const std::function<bool()>& done);

  kube::Api& api_;
  const Pump& pump_;
  std::string ns_;
  std::string unread_;
  bool watch_ended_ = false;
  Handle watch_;
};

}  // namespace rayferry::memory
