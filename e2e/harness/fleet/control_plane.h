#pragma once

#include <optional>
#include <string>

#include "e2e/harness/fleet/cluster.h"
#include "testing/pki.h"

namespace rayferry::fleet {

// A real kube-apiserver and garbage collector on loopback, with RBAC, ServiceAccount tokens and API
// aggregation. All control planes of a process share one etcd.
class ControlPlane {
 public:
  // Does not wait, so that several can start at once.
  explicit ControlPlane(const std::string& name);

  const Cluster& cluster() const { return cluster_; }
  // Holds tls.crt and tls.key for loopback, signed by the cluster's authority.
  std::string tls_dir() const { return file("tls"); }
  // In the folder of this cluster's files and logs.
  std::string file(const std::string& name) const { return folder_ + "/" + name; }
  // For a user of that name who may do anything. Returns the file.
  std::string write_kubeconfig(const std::string& user) const;

  // Starts the API server unless it runs, on the same port and data, and waits until it is ready.
  void start_api_server();
  // As in a power cut.
  void stop_api_server() { api_server_.reset(); }
  // Best started after the CRDs, since it looks for new ones only twice a minute.
  void start_garbage_collector();

 private:
  std::string write_credentials() const;
  void spawn_api_server();

  std::string name_;
  std::string folder_;
  int port_ = reserve_port();
  pki::Identity authority_;
  Cluster cluster_;
  std::optional<Process> api_server_;
  std::optional<Process> garbage_collector_;
};

// Writes tls.crt and tls.key, and returns `folder`.
std::string write_identity(const std::string& folder, const pki::Identity& identity);

// Go programs start in far less time when they collect garbage less often.
inline Command go_program(std::vector<std::string> args) { return {std::move(args), {{"GOGC", "300"}}}; }

// A kube-controller-manager that runs only those controllers.
Command controller_manager(const std::string& kubeconfig, const std::string& controllers);

}  // namespace rayferry::fleet
