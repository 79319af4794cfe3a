#include "adapter/ray/dashboard.h"
#include "base/url.h"
#include "http/relay.h"
#include "kube/client/wire.h"
#include "server/gateway/job_request.h"
#include "server/logs/search.h"
#include "server/logs/source.h"

namespace rayferry::server {
namespace {

// Relays a WebSocket to the subresource exec of one of the job's own pods.
class ExecRequest final : public JobRequest {
 public:
  using JobRequest::JobRequest;

 private:
  std::string activity() const override { return "run a command in"; }

  void serve() override {
    if (over_) return gone("has ended");
    if (const std::string& host = kind.host_of(job_); !host.empty())
      return refuse(*responder, 400, title() + " has no Ray cluster of its own; ask for raycluster/" + host);
    std::string labels;
    if (route.parameter("pod").empty()) {
      const bool is_ray = adapter::has_dashboard(kind.resource);
      labels = is_ray ? adapter::head_selector(adapter::own_ray_cluster(copy_))
                      : adapter::log_source(kind, copy_)->pod_labels;
      if (is_ray && labels.empty()) return not_yet("has no Ray cluster on " + worker_);
    }
    pending_ = list_pods(link_->api, copy_, labels, {then(&ExecRequest::on_pods), then(&ExecRequest::fail)});
  }

  void on_pods(std::vector<Json> pods) {
    const bool is_named = !route.parameter("pod").empty();
    if (!is_named) std::erase_if(pods, [](const Json& pod) { return pod["status"]["phase"] != "Running"; });
    const Json pod = is_named ? named_pod(pods) : pod_to_read(pods, copy_);
    if (!pod) return not_yet("has no running pod on " + worker_);
    // An API server takes the first value of a parameter, so a container that the user has named comes first.
    request.target =
        fmt::format("/api/v1/namespaces/{}/pods/{}/exec?{}&container={}", route.key.ns,
                    percent_encode(kube::name(pod)), route.query, percent_encode(container_to_read(pod, {})));
    request.headers = http::content_headers(request.headers);
    pending_ = http::relay(*link_->client, request, responder, {{}, then(&ExecRequest::on_failure)});
  }

  void on_failure(const http::Response& response) {
    kube::Reply reply = kube::to_reply({}, response);
    if (reply.code == 403) {
      reply.error = "rayferry may not; ask an admin to " +
                    (clusters.get(worker_).is_manager() ? "set rbac.execOnManager in the chart"
                                                        : "run 'rayferry join " + worker_ + " --with exec'");
    }
    fail(reply);
  }
};

}  // namespace

std::shared_ptr<JobRequest> make_exec_request(Incoming incoming) {
  return std::make_shared<ExecRequest>(std::move(incoming));
}

}  // namespace rayferry::server
