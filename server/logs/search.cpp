#include "server/logs/search.h"

#include "adapter/ray/dashboard.h"
#include "kube/client/wire.h"

namespace rayferry::server {
namespace {

// A search is owned by the callbacks of its one request under way.
struct OutputSearch : std::enable_shared_from_this<OutputSearch> {
  kube::Api* api = nullptr;
  std::string worker;
  Json copy;
  adapter::LogSource source;
  SearchCallbacks tell;
  adapter::DashboardAnswer answer;
  bool cancelled = false;
  Handle pending;

  void start() {
    if (source.dashboard.empty())
      return ask(kube::get_selected(kube::kPods, {kube::ns(copy), source.pod_labels}),
                 &OutputSearch::on_pods);
    ask(kube::get(adapter::kRayClusters, {kube::ns(copy), source.ray_cluster}),
        &OutputSearch::on_ray_cluster);
  }

  void on_pods(const kube::Reply& reply) {
    if (!reply.ok()) return tell.on_failure(reply.error);
    const Json pod = pod_to_read(reply.body["items"].items(), copy);
    pod ? tell.on_pod(pod) : tell.on_missing("is waiting for its pod on " + worker);
  }

  void on_ray_cluster(const kube::Reply& reply) {
    if (reply.code == 404) return tell.on_missing("has no Ray cluster on " + worker);
    // After any other failure the dashboard is tried all the same, since most need no token.
    const std::string secret = adapter::token_secret(reply.body);
    if (secret.empty()) return ask_dashboard({});
    // This is a list, because the right to copy Secrets includes no get.
    ask(kube::get_selected(kube::kSecrets, {.ns = kube::ns(copy), .fields = "metadata.name=" + secret}),
        &OutputSearch::on_token);
  }

  void on_token(const kube::Reply& reply) {
    if (reply.code == 403) {
      return tell.on_failure(
          fmt::format("Ray's dashboard demands a token, and rayferry may not list Secrets there; ask an "
                      "admin to run 'rayferry join {} --with secrets'",
                      worker));
    }
    if (!reply.ok()) return tell.on_failure(reply.error);
    const auto header = adapter::token_header(reply.body["items"].item(0));
    if (!header) return tell.on_missing("has no token for Ray's dashboard on " + worker);
    ask_dashboard({*header});
  }

  // This is a stream, so that a dashboard that hangs takes none of the request slots that dispatching needs.
  void ask_dashboard(http::Headers headers) {
    kube::Request request = kube::get_path(source.dashboard);
    request.headers = std::move(headers);
    request.timeout = kWorkerTimeout;
    const auto self = shared_from_this();
    const auto on_data = [self](std::string_view piece) { self->pass_on(self->answer.feed(piece)); };
    const auto on_end = [self, request](http::Response response) {
      self->on_dashboard_end(kube::to_reply(request, std::move(response)));
    };
    pending = api->stream(request, {nullptr, on_data, on_end});
  }

  void on_dashboard_end(const kube::Reply& reply) {
    const auto self = shared_from_this();
    // There is no such service or job, or no pod behind the service.
    if (reply.code == 404 || reply.code == 503)
      return tell.on_missing(
          fmt::format("is not yet known to Ray's dashboard on {}: {}", worker, reply.error));
    if (!reply.ok()) return tell.on_failure(reply.error);
    pass_on(answer.finish());
    if (!cancelled) tell.on_text_end();
  }

  void pass_on(const Result<std::string>& text) {
    const auto self = shared_from_this();
    if (text) return tell.on_text(*text);
    cancel();
    tell.on_failure(text.error());
  }

  void ask(kube::Request request, void (OutputSearch::*next)(const kube::Reply&)) {
    request.timeout = kWorkerTimeout;
    pending = api->send(std::move(request), std::bind_front(next, shared_from_this()));
  }

  void cancel() {
    cancelled = true;
    pending = {};
  }
};

}  // namespace

Handle search_output(kube::Api& api, const std::string& worker, const Json& copy,
                     const adapter::LogSource& source, SearchCallbacks callbacks) {
  const auto search = std::make_shared<OutputSearch>();
  search->api = &api;
  search->worker = worker;
  search->copy = copy;
  search->source = source;
  search->tell = std::move(callbacks);
  search->start();
  return Handle([weak = std::weak_ptr(search)] {
    if (const auto alive = weak.lock()) alive->cancel();
  });
}

}  // namespace rayferry::server
