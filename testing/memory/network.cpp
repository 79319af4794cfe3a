#include "testing/memory/network.h"

#include <stdexcept>

#include "testing/memory/exchange.h"

namespace rayferry::memory {
namespace {

class Client : public http::Client {
 public:
  explicit Client(std::shared_ptr<Link> link) : link_(std::move(link)) {}

  Handle send(http::Request request, std::function<void(http::Response)> done) override {
    return start(std::move(request), {.on_end = std::move(done)});
  }

  Handle stream(http::Request request, http::StreamCallbacks callbacks) override {
    return start(std::move(request), std::move(callbacks));
  }

 private:
  using Exchanges = std::map<std::uint64_t, std::shared_ptr<Exchange>>;

  Handle start(http::Request request, http::StreamCallbacks callbacks) {
    const auto hang_up = [weak = std::weak_ptr(exchanges_), id = ++last_id_] {
      if (const auto exchanges = weak.lock()) exchanges->extract(id);
    };
    callbacks.on_end = [hang_up, on_end = std::move(callbacks.on_end)](http::Response response) {
      hang_up();
      on_end(std::move(response));
    };
    const auto exchange = (*exchanges_)[last_id_] = std::make_shared<Exchange>(link_, std::move(callbacks));
    exchange->start(std::move(request));
    return Handle(hang_up);
  }

  std::shared_ptr<Link> link_;
  std::shared_ptr<Exchanges> exchanges_ = std::make_shared<Exchanges>();
  std::uint64_t last_id_ = 0;
};

}  // namespace

ApiServer& Fabric::add(ClusterOptions options) {
  std::unique_ptr<ApiServer>& server = servers_[options.name];
  if (server) throw std::invalid_argument("there is already a cluster named " + options.name);
  server = std::make_unique<ApiServer>(clock_, std::move(options));
  return *server;
}

ApiServer* Fabric::find(const std::string& host) const {
  const auto found = servers_.find(host);
  return found == servers_.end() ? nullptr : found->second.get();
}

void Fabric::carry(Duration delay, std::function<void()> arrival) {
  const auto place = in_transit_.emplace(in_transit_.end());
  *place = clock_.after(delay, [this, place, arrival = std::move(arrival)] {
    in_transit_.erase(place);
    arrival();
  });
}

Result<std::unique_ptr<http::Client>> Network::client(const kubeconfig::Connection& connection) {
  return client(connection.server.host);
}

std::unique_ptr<http::Client> Network::client(const std::string& host) {
  return std::make_unique<Client>(link(host));
}

void Network::set_faults(const std::string& host, Faults faults) {
  Link& changed = *link(host);
  changed.faults = std::move(faults);
  if (changed.faults.partition != Partition::kNone) changed.on_break.notify(changed.faults.partition);
}

void Network::cut(const std::string& host) { link(host)->on_break.notify(Partition::kRefused); }

const std::shared_ptr<Link>& Network::link(const std::string& host) {
  std::shared_ptr<Link>& link = links_[host];
  if (!link) link = std::make_shared<Link>(Link{fabric_, name_, host});
  return link;
}

}  // namespace rayferry::memory
