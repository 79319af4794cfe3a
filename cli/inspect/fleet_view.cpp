#include "cli/inspect/fleet_view.h"

#include "base/file.h"
#include "server/settings.h"

namespace rayferry::cli {
namespace {

constexpr Duration kDefaultWorkerTimeout = 10s;
// A large fleet takes a while to list. A manager that does not answer is noticed much sooner.
constexpr Duration kManagerTimeout = 2min;

}  // namespace

std::vector<Flag> FleetView::flags(std::vector<Flag> own) {
  own.push_back(kConfigFlag);
  own.push_back(server::settings_flag("--kueue-namespace"));
  own.push_back(
      {"--worker-timeout", "DURATION",
       "How long to wait for a worker's answer (default " + format_duration(kDefaultWorkerTimeout) + ")"});
  return own;
}

std::function<int(const Arguments&)> FleetView::command(int (*run)(const Arguments&, FleetView&)) {
  return [run](const Arguments& arguments) {
    const auto settings = server::read_settings(arguments, read_file);
    if (!settings) return wrong_usage(settings.error());
    const auto timeout = duration_flag(arguments, "--worker-timeout", kDefaultWorkerTimeout);
    if (!timeout) return wrong_usage(timeout.error());
    if (*timeout == 0s || *timeout > 1h)
      return wrong_usage("--worker-timeout: expected more than 0s, and at most 1h");
    auto session = Session::open(arguments);
    if (!session) return problem(session.error());
    (*session)->environment().options = settings->options;
    FleetView view(**session, *timeout);
    return run(arguments, view);
  };
}

FleetView::FleetView(Session& session, Duration timeout)
    : session_(session),
      timeout_(timeout),
      replaces_multikueue_(std::exchange(session.environment().options.replace_multikueue, true)) {}

Result<> FleetView::read_manager() {
  // These requests name the cause of the usual failures at once, where a watch would only keep trying.
  for (const auto& [resource, ns] : {std::pair(kueue::kMultiKueueClusters, std::string()),
                                     std::pair(kube::kSecrets, options().kueue_namespace)}) {
    const auto reply = session_.call(kube::get_selected(resource, {.ns = ns, .fields = "metadata.name=-"}));
    if (!reply.ok()) return Error{cannot("list the manager's " + resource.kind + "s", reply)};
  }
  auto fleet = dispatcher::Fleet::create(session_.environment());
  if (!fleet) return Error{fleet.error()};
  fleet_ = std::move(*fleet);
  const auto failed = [&] { return fleet_->manager().health.state == dispatcher::Health::kInactive; };
  session_.wait([&] { return fleet_->ready() || failed(); }, kManagerTimeout);
  if (!fleet_->ready()) return Error{"cannot read the manager: " + fleet_->manager().health.message};
  return {};
}

Result<> FleetView::read_all() {
  return read_manager().map([this] { session_.wait([this] { return fleet_->settled(); }, timeout_); });
}

void FleetView::ask(kube::Api& api, kube::Request request, std::function<void(const kube::Reply&)> done) {
  request.timeout = timeout_;
  asked_.push_back(api.send(std::move(request), [this, done = std::move(done)](const kube::Reply& reply) {
    ++answered_;
    done(reply);
  }));
}

// This has a timeout of its own, because a worker's Api that is replaced meanwhile never calls back.
void FleetView::collect() {
  session_.wait([this] { return answered_ == asked_.size(); }, timeout_ + 1s);
  asked_.clear();
  answered_ = 0;
}

kube::Request access_review(const std::string& verb, const kube::Resource& resource,
                            const std::string& subresource, const std::string& ns) {
  const Json attributes = Json::object({{"verb", verb},
                                        {"group", resource.group},
                                        {"resource", resource.plural},
                                        {"subresource", subresource},
                                        {"namespace", ns}});
  return kube::create({"authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews"},
                      Json().set({"spec", "resourceAttributes"}, attributes));
}

}  // namespace rayferry::cli
