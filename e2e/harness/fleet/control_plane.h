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
  // This does not wait, so that several can start at once.
  explicit ControlPlane(const std::string& name);

  const Cluster& cluster() const { return cluster_; }
  // This folder holds tls.crt and tls.key for loopback, signed by the cluster's CA.
  std::string tls_dir() const { return file("tls"); }
  // Returns a path in the folder of this cluster's files and logs.
  std::string file(const std::string& name) const { return folder_ + "/" + name; }
  // Writes a kubeconfig for a user of that name who may do anything, and returns the file.
  std::string write_kubeconfig(const std::string& user) const;

  // Starts the API server unless it runs, on the same port and data, and waits until it is ready.
  void start_api_server();
  // Kills the API server, as a power cut would.
  void stop_api_server() { api_server_.reset(); }
  // This is best called after the CRDs are installed, since the collector looks for new ones only twice a
  // minute.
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

// Returns the command for a kube-controller-manager that runs only those controllers.
Command controller_manager(const std::string& kubeconfig, const std::string& controllers);

}  // namespace rayferry::fleet
