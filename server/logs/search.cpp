#include "server/logs/search.h"

#include <fmt/core.h>

#include "adapter/pods.h"
#include "adapter/ray/dashboard.h"
#include "base/weakly.h"

namespace rayferry::server {
namespace {

struct DashboardSearch : std::enable_shared_from_this<DashboardSearch> {
  DashboardSearch(kube::Api& api, std::string worker, DashboardCallbacks tell)
      : api(api), worker(std::move(worker)), tell(std::move(tell)) {}

  void ask(kube::Request request, void (DashboardSearch::*next)(const kube::Reply&)) {
    request.timeout = kWorkerTimeout;
    pending = api.send(std::move(request), weakly(shared_from_this(), next));
  }

  void on_ray_cluster(const kube::Reply& reply) {
    if (reply.code == 404) return tell.on_missing("has no Ray cluster on " + worker);
    // If RayClusters may not be read, the dashboard is tried all the same, since most need no token.
    if (!reply.ok() && !reply.refused()) return tell.on_failure(reply);
    found.service = adapter::head_service(reply.body);
    secret = adapter::token_secret(reply.body);
    if (secret.empty()) return tell.on_found(found);
    // This is a list, because the right to copy Secrets includes no get.
    ask(kube::get_selected(kube::kSecrets, {.ns = kube::ns(reply.body), .fields = "metadata.name=" + secret}),
        &DashboardSearch::on_token);
  }

  void on_token(const kube::Reply& reply) {
    if (reply.code == 403) {
      return tell.on_failure(
          {403,
           {},
           fmt::format("Ray's dashboard demands a token, and rayferry may not list Secrets there; ask an "
                       "admin to run 'rayferry join {} --with secrets'",
                       worker)});
    }
    if (!reply.ok()) return tell.on_failure(reply);
    if (const auto header = adapter::token_header(reply.body["items"].item(0)))
      return tell.on_found({found.service, {*header}});
    // KubeRay makes the Secret before the Service, so by then it is missing for good.
    if (found.service.empty()) return tell.on_missing("has no token for Ray's dashboard on " + worker);
    tell.on_failure({404,
                     {},
                     fmt::format("Ray's dashboard demands a token, and the Secret {} that should hold it is "
                                 "missing there, or has no key auth_token",
                                 in_quotes(secret))});
  }

  kube::Api& api;
  std::string worker;
  DashboardCallbacks tell;
  Dashboard found;
  std::string secret;
  Handle pending;
};

}  // namespace

Handle list_pods(kube::Api& api, const Json& copy, const std::string& labels, PodCallbacks callbacks) {
  const auto pods = std::make_shared<std::vector<Json>>();
  const auto keep_own = [pods, copy](Json pod) {
    // An earlier attempt's pods name the same Workload.
    if (adapter::is_pod_of(pod, copy) && kube::created(pod) >= kube::created(copy))
      pods->push_back(std::move(pod));
  };
  return api.list_each(kube::kPods, {kube::ns(copy), labels}, keep_own,
                       [pods, tell = std::move(callbacks)](const kube::Reply& reply) {
                         reply.ok() ? tell.on_found(*pods) : tell.on_failure(reply);
                       });
}

Handle find_dashboard(kube::Api& api, const std::string& worker, const kube::Key& ray_cluster,
                      DashboardCallbacks callbacks) {
  const auto search = std::make_shared<DashboardSearch>(api, worker, std::move(callbacks));
  search->ask(kube::get(adapter::kRayClusters, ray_cluster), &DashboardSearch::on_ray_cluster);
  return Handle([search] {});
}

}  // namespace rayferry::server
