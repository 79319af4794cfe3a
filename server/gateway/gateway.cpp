#include "server/gateway/gateway.h"

#include "adapter/ray/dashboard.h"
#include "server/gateway/access_review.h"
#include "server/gateway/front_proxy.h"
#include "server/gateway/job_request.h"

namespace rayferry::server {
namespace {

// This lists only subresources, so that "rayjobs" stays unambiguous to kubectl.
http::Response discovery(const std::vector<adapter::Kind>& kinds) {
  Json list = Json::object(
      {{"apiVersion", "v1"}, {"kind", "APIResourceList"}, {"groupVersion", kLogApi.api_version()}});
  const auto add = [&](const kube::Resource& resource, const char* subresource,
                       const std::vector<std::string>& verbs) {
    list.edit("resources")
        .push(Json::object({{"name", resource.plural + "/" + subresource},
                            {"singularName", ""},
                            {"kind", resource.kind},
                            {"namespaced", true},
                            {"verbs", Json::strings(verbs)}}));
  };
  for (const adapter::Kind& kind : kinds) {
    add(kind.resource, "log", {"get"});
    add(kind.resource, "exec", {"create", "get"});
    if (adapter::has_dashboard(kind.resource))
      add(kind.resource, "proxy", {"create", "delete", "get", "update"});
  }
  add(kueue::kLocalQueues, "summary", {"get"});
  return {200, {{"Content-Type", "application/json"}}, list.dump()};
}

}  // namespace

Result<std::unique_ptr<Gateway>> Gateway::start(http::Listen listen, const kubeconfig::Connection& manager,
                                                const dispatcher::Options& options, Delegate delegate) {
  auto loop = http::Loop::create();
  auto link = Link::open(*loop, manager);
  if (!link) return Error{link.error()};
  std::unique_ptr<Gateway> gateway(
      new Gateway(std::move(loop), std::move(*link), options, std::move(delegate)));
  listen.streams = [](const http::Request& head) { return head.target.starts_with(kLogApi.group_path()); };
  auto server = gateway->loop_->serve(listen, std::bind_front(&Gateway::handle, gateway.get()));
  if (!server) return Error{server.error()};
  gateway->server_ = std::move(*server);
  gateway->port_ = gateway->server_->port();
  gateway->thread_ =
      std::thread([self = gateway.get()] { self->loop_->run_until([&] { return self->stopping_; }); });
  return gateway;
}

Gateway::Gateway(std::unique_ptr<http::Loop> loop, std::shared_ptr<Link> manager,
                 const dispatcher::Options& options, Delegate delegate)
    : loop_(std::move(loop)),
      clusters_(*loop_, options, std::move(manager)),
      front_proxy_(
          clusters_.manager->api, kube::kConfigMaps,
          {.selection = {.ns = kFrontProxyConfig.ns, .fields = "metadata.name=" + kFrontProxyConfig.name}}),
      delegate_(std::move(delegate)) {}

Gateway::~Gateway() {
  loop_->post([this] { stopping_ = true; });
  if (thread_.joinable()) thread_.join();
}

void Gateway::tell(ClusterNews news) {
  loop_->post(
      [this, news = std::make_shared<ClusterNews>(std::move(news))] { clusters_.update(std::move(*news)); });
}

void Gateway::stop_keep_alive() {
  loop_->post([this] { server_->stop_keep_alive(); });
}

// Only this thread may use or destroy the responder, so the other gets no more than a weak pointer to it.
void Gateway::delegate(http::Request request, const std::shared_ptr<http::Responder>& responder) {
  delegate_(std::move(request),
            [this, send = weakly(responder, &http::Responder::send)](http::Response response) {
              loop_->post([send, response = std::move(response)] { send(response); });
            });
}

void Gateway::delegate_if_allowed(kube::Request review, http::Request request,
                                  const std::shared_ptr<http::Responder>& responder, Handle slot) {
  const auto reviewed = [this, request = std::move(request),
                         weak = std::weak_ptr(responder)](const kube::Reply& reply) {
    auto denied = denial(reply);
    denied ? weak.lock()->send(std::move(*denied)) : delegate(request, weak.lock());
  };
  // The responder owns itself and the review, until it has answered or the user has left.
  const auto handles = std::make_shared<std::pair<Handle, Handle>>(
      std::move(slot), clusters_.manager->api.send(std::move(review), reviewed));
  responder->on_abandoned([responder, handles] {});
}

void Gateway::handle(http::Request request, const std::shared_ptr<http::Responder>& responder) {
  const std::string_view path = cut(request.target, "?").first;
  if (path == "/mutate") {
    responder->on_abandoned([responder] {});
    return delegate(std::move(request), responder);
  }
  // Discovery holds nothing secret, and the manager deletes no namespace while discovery fails.
  const std::vector<adapter::Kind>& kinds = clusters_.options.kinds;
  if (path == kLogApi.group_path()) return responder->send(discovery(kinds));

  auto route = parse_route(request.target);
  if (!route) return refuse(*responder, 404, route.error());
  const auto verb = required_verb(request.method, *route);
  if (!verb) return refuse(*responder, 405, verb.error());
  if (!front_proxy_.synced()) {
    const kube::Reply* why = front_proxy_.failure();
    return refuse(*responder, 503,
                  fmt::format("rayferry has not read the ConfigMap {}{}", kFrontProxyConfig.str(),
                              why != nullptr ? ": " + why->error : " yet"));
  }
  const Json user = proxied_user(front_proxy_.get(kFrontProxyConfig), *responder, request.headers);
  if (!user) return refuse(*responder, 401, "jobs can be reached only through the manager's API server");
  auto slot = limits_.admit(user["user"].str());
  if (!slot) return refuse(*responder, 429, slot.error());
  if (route->subresource == "summary")
    return delegate_if_allowed(review_access(user, *verb, *route), std::move(request), responder,
                               std::move(*slot));
  const auto kind =
      std::ranges::find(kinds, route->plural, [](const adapter::Kind& each) { return each.resource.plural; });
  if (kind == kinds.end())
    return refuse(*responder, 400, "rayferry does not dispatch " + in_quotes(route->plural));
  if (route->subresource == "proxy" && !adapter::has_dashboard(kind->resource))
    return refuse(*responder, 400, "a " + kind->name() + " has no dashboard");

  const auto make = route->subresource == "log"    ? make_log_request
                    : route->subresource == "exec" ? make_exec_request
                                                   : make_proxy_request;
  make({clusters_, *kind, std::move(*route), std::move(request), responder, std::move(*slot)})
      ->start(user, *verb);
}

}  // namespace rayferry::server
