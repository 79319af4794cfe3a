#include "e2e/ray/kubelet.h"

#include <fmt/core.h>

#include "base/lines.h"
#include "base/log.h"
#include "base/url.h"
#include "e2e/standin/jobs.h"

namespace rayferry::ray {
namespace {

constexpr const char* kNodeName = "loopback";
const kube::Resource kNodes{"", "v1", "Node", "nodes"};

}  // namespace

void ContainerLog::write(std::string_view piece) {
  text_ += piece;
  for (const auto& follower : followers_) follower->write(piece);
}

void ContainerLog::close() {
  closed_ = true;
  for (const auto& follower : std::exchange(followers_, {})) follower->end();
}

void ContainerLog::serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader) {
  auto query = split_target(request.target).query;
  const auto lines = parse_integer(query["tailLines"]);
  reader->begin(200, {{"Content-Type", "text/plain"}});
  reader->write(lines ? last_lines(text_, *lines) : text_);
  if (closed_ || query["follow"] != "true") return reader->end();
  followers_.push_back(reader);
  reader->on_abandoned([this, gone = reader.get()] {
    std::erase_if(followers_, [&](const auto& follower) { return follower.get() == gone; });
  });
}

Kubelet::Kubelet(const fleet::ControlPlane& plane)
    : api_(plane.cluster().api()),
      server_(fleet::must(
          fleet::loop().serve({"127.0.0.1:0", plane.tls_dir()}, std::bind_front(&Kubelet::serve, this)))) {
  Json status = R"({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]})"_json;
  status.set({"daemonEndpoints", "kubeletEndpoint", "Port"}, server_->port());
  plane.cluster().apply(standin::object(kNodes, {"", kNodeName}));
  plane.cluster().patch_status(kNodes, kNodeName, status);
}

std::shared_ptr<ContainerLog> Kubelet::run(Json pod) {
  const kube::Key key = kube::key(pod);
  const std::string container = pod["spec"]["containers"].items().back()["name"].str();
  // No kubelet would ever confirm a graceful deletion.
  pod.edit("spec").set("nodeName", kNodeName).set("terminationGracePeriodSeconds", 0);
  starts_[key] = api_.send(kube::create(kube::kPods, pod), [this, key](const kube::Reply& made) {
    if (!made.ok()) return log::warn("a pod was refused", {{"pod", key.str()}, {"error", made.error}});
    const Json running = Json(made.body).set({"status", "phase"}, "Running");
    starts_[key] = api_.send(kube::update_status(kube::kPods, made.body, running), [](const auto&) {});
  });
  return logs_[fmt::format("/containerLogs/{}/{}", key.str(), container)] = std::make_shared<ContainerLog>();
}

void Kubelet::serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader) {
  const auto log = logs_.find(split_target(request.target).path);
  if (log == logs_.end()) return reader->send({.status = 404, .body = "no such container"});
  log->second->serve(request, reader);
}

Json pod_of(const Json& owner, const Json& labels, const std::vector<std::string>& containers) {
  static int count = 0;
  Json pod =
      standin::object(kube::kPods, {kube::ns(owner), fmt::format("{}-{}", kube::name(owner), ++count)});
  pod.set({"metadata", "labels"}, labels);
  for (const std::string& name : containers) {
    pod.edit({"spec", "containers"}).push(Json::object({{"name", name}, {"image", "none"}}));
  }
  return standin::controlled_by(pod, owner);
}

Json output_pod(const Json& ray_job) {
  if (ray_job["spec"]["submissionMode"] != "SidecarMode") {
    return pod_of(ray_job, Json().set("batch.kubernetes.io/job-name", kube::name(ray_job)),
                  {"ray-job-submitter"});
  }
  const Json labels =
      Json::object({{"ray.io/cluster", ray_job["status"]["rayClusterName"]}, {"ray.io/node-type", "head"}});
  return pod_of(ray_job, labels, {"ray-head", "ray-job-submitter"});
}

}  // namespace rayferry::ray
