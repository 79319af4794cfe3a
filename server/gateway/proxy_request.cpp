#include "adapter/ray/dashboard.h"
#include "http/relay.h"
#include "kube/client/wire.h"
#include "server/gateway/job_request.h"
#include "server/logs/search.h"

namespace rayferry::server {
namespace {

// The dashboard's pages come from the job's own image, so they must not run in the origin of the manager's
// API.
const http::Headers kSandbox{{"Content-Security-Policy", "sandbox"}};

// Relays one request to the dashboard of the job's own Ray cluster.
class ProxyRequest final : public JobRequest {
 public:
  using JobRequest::JobRequest;

 private:
  std::string activity() const override { return "reach the dashboard of"; }

  void serve() override {
    if (const std::string& host = kind.host_of(job_); !host.empty())
      return refuse(*responder, 400, title() + " has no Ray cluster of its own; ask for raycluster/" + host);
    const std::string cluster = adapter::own_ray_cluster(copy_);
    if (cluster.empty()) return no_dashboard("has no Ray cluster on " + worker_);
    pending_ = find_dashboard(
        link_->api, worker_, {route.key.ns, cluster},
        {then(&ProxyRequest::on_dashboard), then(&ProxyRequest::no_dashboard), then(&ProxyRequest::fail)});
  }

  void no_dashboard(const std::string& so_far) {
    missing(so_far, "has ended, and its dashboard has gone with its Ray cluster");
  }

  void on_dashboard(const Dashboard& dashboard) {
    if (dashboard.service.empty()) return no_dashboard("is waiting for its Ray cluster on " + worker_);
    request.target = adapter::dashboard_path({route.key.ns, dashboard.service}) + route.path +
                     (route.query.empty() ? "" : "?" + route.query);
    request.headers = http::content_headers(request.headers);
    request.headers.insert(request.headers.end(), dashboard.token.begin(), dashboard.token.end());
    request.timeout = kMaxDashboardTime;
    pending_ = http::relay(*link_->client, request, responder, {kSandbox, then(&ProxyRequest::on_failure)});
  }

  // Only the worker's API server answers with a Status. Any other answer is Ray's own.
  void on_failure(http::Response response) {
    kube::Reply reply = kube::to_reply({}, response);
    if (response.status != 0 && reply.body["kind"] != "Status") {
      response.headers.push_back(kSandbox.front());
      return responder->send(std::move(response));
    }
    if (reply.code == 404 || reply.code == 503)
      return no_dashboard("is waiting for its dashboard on " + worker_);
    if (reply.code == 403)
      reply.error = fmt::format("rayferry may not; ask an admin to run 'rayferry join {}' again", worker_);
    fail(reply);
  }
};

}  // namespace

std::shared_ptr<JobRequest> make_proxy_request(Incoming incoming) {
  return std::make_shared<ProxyRequest>(std::move(incoming));
}

}  // namespace rayferry::server
