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
  // Ends the streams because the container has ended.
  void close();
  void serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader);

 private:
  friend class Kubelet;

  // Returns the text from that offset on.
  std::string from(std::size_t offset, bool stamped) const;

  std::string text_;
  std::map<std::size_t, WallTime> line_times_;  // The key is the line's offset.
  bool closed_ = false;
  std::function<void()> on_close_;
  std::map<std::shared_ptr<http::Responder>, bool> followers_;  // The value says whether it wants timestamps.
};

// A fake kubelet that serves only logs, which the real API server fetches from it.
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
  std::map<std::string, std::shared_ptr<ContainerLog>> logs_;  // The key is the path of the request.
  std::map<kube::Key, Handle> starts_;
  std::unique_ptr<http::Server> server_;
};

// Returns a pod that is owned by `owner`, in its namespace.
Json pod_of(const Json& owner, const Json& labels, const std::vector<std::string>& containers);
// Returns the pod that has a running RayJob's output: the head in SidecarMode, and otherwise the submitter.
Json output_pod(const Json& ray_job);

}  // namespace rayferry::ray
