#pragma once

#include <functional>
#include <memory>
#include <string>

#include "e2e/harness/fleet/process.h"
#include "http/stream.h"

namespace rayferry::ray {

// A real Ray of one node, on loopback. It ends, with all that it has started, when this object or this
// process does.
class Ray {
 public:
  // `program` is the path of `ray`. This does not wait for Ray to come up.
  explicit Ray(const std::string& program);
  ~Ray();
  Ray(const Ray&) = delete;
  Ray& operator=(const Ray&) = delete;

  // This folder holds Ray's files, and those of its jobs.
  const std::string& folder() const { return folder_; }
  http::StreamingClient& dashboard() { return *dashboard_; }
  // Returns the end of Ray's output if it has ended, and otherwise an empty text.
  std::string failure();

 private:
  std::string folder_;
  int dashboard_port_ = fleet::reserve_port();
  std::unique_ptr<http::StreamingClient> dashboard_;
  fleet::Process process_;
};

}  // namespace rayferry::ray
