#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "e2e/harness/fleet/control_plane.h"

namespace rayferry::ray {

// The output of one container, and those who follow it.
class ContainerLog {
 public:
  const std::string& text() const { return text_; }
  std::size_t followers() const { return followers_.size(); }
  void write(std::string_view piece);
  // Ends the streams cleanly while the container runs on, as a kubelet's restart does.
  void end_streams();
  // The container has ended.
  void close();
  void serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader);

 private:
  friend class Kubelet;

  // The text from that offset on.
  std::string from(std::size_t offset, bool stamped) const;

  std::string text_;
  std::map<std::size_t, WallTime> line_times_;  // By the line's offset.
  bool closed_ = false;
  std::function<void()> on_close_;
  std::map<std::shared_ptr<http::Responder>, bool> followers_;  // Whether each wants timestamps.
};

// Stands in for a node's kubelet as far as logs go: the real API server fetches them from it.
class Kubelet {
 public:
  explicit Kubelet(const fleet::ControlPlane& plane);

  // Creates the pod on this node, and marks it as running, without waiting. The log is its last container's.
  std::shared_ptr<ContainerLog> run(Json pod);

 private:
  // Keeps the pod's status in line with the log.
  void report(const kube::Key& pod, const std::string& container, ContainerLog* log);
  void serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader);

  kube::Api& api_;
  std::map<std::string, std::shared_ptr<ContainerLog>> logs_;  // By the path at which they are asked for.
  std::map<kube::Key, Handle> starts_;
  std::unique_ptr<http::Server> server_;
};

// A pod that goes with `owner`, in its namespace.
Json pod_of(const Json& owner, const Json& labels, const std::vector<std::string>& containers);
// The pod in which KubeRay shows a running RayJob's output: the head in SidecarMode, or else the submitter.
Json output_pod(const Json& ray_job);

}  // namespace rayferry::ray
