#pragma once

#include <list>
#include <memory>
#include <string>

#include "e2e/fakes/ray/kubelet.h"
#include "e2e/fakes/ray/ray.h"
#include "e2e/harness/fleet/fleet.h"

namespace rayferry::ray {

// While it lives, the cluster's RayJobs run their entrypoints on a real Ray, which starts with the first of
// them, and their output is a pod's log. Images and resources count for nothing.
class RealRunner : public fakes::Runner {
 public:
  // `program` is the name or path of `ray`.
  RealRunner(fleet::LocalCluster& cluster, const std::string& program);
  ~RealRunner() override;
  RealRunner(const RealRunner&) = delete;
  RealRunner& operator=(const RealRunner&) = delete;

  Handle run(const Json& ray_job, std::function<void(fakes::Exit)> done) override;
  // A job must have started.
  http::StreamingClient& dashboard() const { return ray_->dashboard(); }

 private:
  class Submission;

  fleet::LocalCluster& cluster_;
  std::string program_;
  Kubelet kubelet_;
  std::shared_ptr<Ray> ray_;
  std::list<Handle> stops_;
  int submissions_ = 0;
};

}  // namespace rayferry::ray
