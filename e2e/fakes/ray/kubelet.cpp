#include "e2e/fakes/ray/kubelet.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "e2e/fakes/jobs.h"

namespace rayferry::ray {
namespace {

constexpr const char* kNodeName = "loopback";
const kube::Resource kNodes{"", "v1", "Node", "nodes"};

}  // namespace

void ContainerLog::write(std::string_view piece) {
  const std::size_t offset = text_.size();
  for (const char each : piece) {
    if (text_.empty() || text_.back() == '\n') {
      const WallTime earliest = line_times_.empty() ? WallTime() : line_times_.rbegin()->second + 1us;
      line_times_[text_.size()] = std::max(fleet::loop().wall(), earliest);
    }
    text_ += each;
  }
  for (const auto& [follower, stamped] : followers_) follower->write(from(offset, stamped));
}

std::string ContainerLog::from(std::size_t offset, bool stamped) const {
  std::string text;
  for (auto line = line_times_.lower_bound(offset); stamped && line != line_times_.end(); ++line) {
    text += text_.substr(offset, line->first - offset) + format_micro_time(line->second) + " ";
    offset = line->first;
  }
  return text + text_.substr(offset);
}

void ContainerLog::end_streams() {
  for (const auto& [follower, stamped] : std::exchange(followers_, {})) follower->end();
}

void ContainerLog::close() {
  closed_ = true;
  end_streams();
  if (on_close_) std::exchange(on_close_, nullptr)();
}

void ContainerLog::serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader) {
  auto query = split_target(request.target).query;
  const auto lines = parse_integer(query["tailLines"]);
  std::size_t offset = lines ? text_.size() - last_lines(text_, *lines).size() : 0;
  const auto since = parse_time(query["sinceTime"]);
  const auto first =
      std::ranges::find_if(line_times_, [&](const auto& line) { return line.second >= since; });
  offset = std::max(offset, first == line_times_.end() ? text_.size() : first->first);
  const bool stamped = query["timestamps"] == "true";
  reader->begin(200, {{"Content-Type", "text/plain"}});
  reader->write(from(offset, stamped));
  if (closed_ || query["follow"] != "true") return reader->end();
  followers_[reader] = stamped;
  reader->on_abandoned([this, gone = reader.get()] {
    std::erase_if(followers_, [&](const auto& follower) { return follower.first.get() == gone; });
  });
}

Kubelet::Kubelet(const fleet::ControlPlane& plane)
    : api_(plane.cluster().api()),
      server_(fleet::must(
          fleet::loop().serve({"127.0.0.1:0", plane.tls_dir()}, std::bind_front(&Kubelet::serve, this)))) {
  Json status = R"({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]})"_json;
  status.set({"daemonEndpoints", "kubeletEndpoint", "Port"}, server_->port());
  plane.cluster().apply(fakes::object(kNodes, {"", kNodeName}));
  plane.cluster().patch_status(kNodes, kNodeName, status);
}

std::shared_ptr<ContainerLog> Kubelet::run(Json pod) {
  const kube::Key key = kube::key(pod);
  const std::string container = pod["spec"]["containers"].items().back()["name"].str();
  // No kubelet would ever confirm a graceful deletion.
  pod.edit("spec").set("nodeName", kNodeName).set("terminationGracePeriodSeconds", 0);
  const auto output = std::make_shared<ContainerLog>();
  starts_[key] = api_.send(kube::create(kube::kPods, pod), [=, this](const kube::Reply& made) {
    if (!made.ok()) return log::warn("a pod was refused", {{"pod", key.str()}, {"error", made.error}});
    report(key, container, output.get());
  });
  return logs_[fmt::format("/containerLogs/{}/{}", key.str(), container)] = output;
}

void Kubelet::report(const kube::Key& pod, const std::string& container, ContainerLog* log) {
  const bool closed = log->closed_;
  const Json state = closed ? R"({"terminated": {"exitCode": 0}})"_json : R"({"running": {}})"_json;
  Json status = Json().set("phase", "Running");
  status.edit("containerStatuses").push(Json::object({{"name", container}, {"state", state}}));
  kube::Request request = kube::merge_patch(kube::kPods, pod, Json().set("status", status));
  request.subresource = "status";
  starts_[pod] = api_.send(request, [=, this](const kube::Reply&) {
    if (closed) return;
    if (log->closed_) return report(pod, container, log);
    log->on_close_ = [=, this] { report(pod, container, log); };
  });
}

void Kubelet::serve(const http::Request& request, const std::shared_ptr<http::Responder>& reader) {
  const auto log = logs_.find(split_target(request.target).path);
  if (log == logs_.end()) return reader->send({.status = 404, .body = "no such container"});
  log->second->serve(request, reader);
}

Json pod_of(const Json& owner, const Json& labels, const std::vector<std::string>& containers) {
  static int count = 0;
  Json pod = fakes::object(kube::kPods, {kube::ns(owner), fmt::format("{}-{}", kube::name(owner), ++count)});
  pod.set({"metadata", "labels"}, labels);
  for (const std::string& name : containers) {
    pod.edit({"spec", "containers"}).push(Json::object({{"name", name}, {"image", "none"}}));
  }
  return fakes::controlled_by(pod, owner);
}

Json output_pod(const Json& ray_job) {
  if (ray_job["spec"]["submissionMode"] != "SidecarMode") {
    Json pod = pod_of(ray_job, Json().set("batch.kubernetes.io/job-name", kube::name(ray_job)),
                      {"ray-job-submitter"});
    const Json id = Json::object({{"name", "RAY_JOB_SUBMISSION_ID"}, {"value", ray_job["status"]["jobId"]}});
    pod.edit({"spec", "containers"}).edit_items().front().edit("env").push(id);
    return pod;
  }
  const Json labels =
      Json::object({{"ray.io/cluster", ray_job["status"]["rayClusterName"]}, {"ray.io/node-type", "head"}});
  return pod_of(ray_job, labels, {"ray-head", "ray-job-submitter"});
}

}  // namespace rayferry::ray
