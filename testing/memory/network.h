#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "http/client.h"
#include "testing/memory/api_server.h"
#include "testing/memory/faults.h"

namespace rayferry::memory {

// What simulated processes share: the servers, and the requests on their way to them, which outlive their
// senders. It must outlive its networks and their clients.
class Fabric {
 public:
  explicit Fabric(Clock& clock) : clock_(clock) {}
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  // Adds a cluster, whose host is its name. Throws std::invalid_argument if the name is taken.
  ApiServer& add(ClusterOptions options);
  ApiServer* find(const std::string& host) const;

  // Gets a line for each request, fault and outcome.
  std::function<void(const std::string& line)> trace;

  Clock& clock() const { return clock_; }
  // Runs `arrival` later, whatever has become of the sender.
  void carry(Duration delay, std::function<void()> arrival);
  // While this is above 0, a write may yet take effect.
  std::size_t in_transit() const { return in_transit_.size(); }

 private:
  Clock& clock_;
  std::map<std::string, std::unique_ptr<ApiServer>> servers_;
  std::list<Handle> in_transit_;
};

struct Link;

// The network as one simulated process sees it: a link to each host, with faults of its own.
class Network : public http::Network {
 public:
  // `name` is the writer that the clusters' observers see.
  Network(Fabric& fabric, std::string name) : fabric_(fabric), name_(std::move(name)) {}

  // Only the server's host counts. A host that the fabric lacks refuses connections.
  Result<std::unique_ptr<http::Client>> client(const kubeconfig::Connection& connection) override;
  std::unique_ptr<http::Client> client(const std::string& host);

  // The faults apply at once, also to open exchanges.
  void set_faults(const std::string& host, Faults faults);
  // Resets every open connection to the host.
  void cut(const std::string& host);

 private:
  const std::shared_ptr<Link>& link(const std::string& host);

  Fabric& fabric_;
  std::string name_;
  std::map<std::string, std::shared_ptr<Link>> links_;
};

}  // namespace rayferry::memory
