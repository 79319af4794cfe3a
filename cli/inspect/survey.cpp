#include "cli/inspect/survey.h"

#include <algorithm>

#include "base/file.h"
#include "kueue/names.h"
#include "server/settings.h"

namespace rayferry::cli {
namespace {

constexpr Duration kUsualPatience = 10s;
// A large fleet's lists take a while. A manager that does not answer shows long before.
constexpr Duration kManagerPatience = 2min;

}  // namespace

std::vector<Flag> Survey::flags(std::vector<Flag> own) {
  own.push_back({"--config", "FILE", "The controller's options, if they differ from the defaults"});
  for (const Flag& flag : settings_flags()) {
    if (flag.name == "--kueue-namespace") own.push_back(flag);
  }
  own.push_back({"--worker-timeout", "DURATION",
                 "How long to wait for a worker's answer (default " + format_duration(kUsualPatience) + ")"});
  return own;
}

std::function<int(const Arguments&)> Survey::command(int (*run)(const Arguments&, Survey&)) {
  return [run](const Arguments& arguments) {
    const auto settings = read_settings(arguments, read_file);
    if (!settings) return wrong_usage(settings.error());
    const Result<Duration> patience = arguments.has("--worker-timeout")
                                          ? parse_duration(arguments.value("--worker-timeout"))
                                          : kUsualPatience;
    if (!patience) return wrong_usage("--worker-timeout: " + patience.error());
    if (*patience == 0s || *patience > 1h)
      return wrong_usage("--worker-timeout: expected more than 0s, and at most 1h");
    auto session = Session::open(arguments);
    if (!session) return problem(session.error());
    (*session)->environment().options = settings->options;
    Survey survey(**session, *patience);
    return run(arguments, survey);
  };
}

Survey::Survey(Session& session, Duration patience)
    : session_(session),
      patience_(patience),
      replaces_multikueue_(std::exchange(session.environment().options.replace_multikueue, true)) {}

bool Survey::may_see_workers() {
  const auto review = access_review("list", kube::kSecrets, "", options().kueue_namespace);
  return session_.call(review).body["status"]["allowed"].boolean();
}

Result<const dispatcher::Fleet*> Survey::read_manager(dispatcher::FleetListener listener) {
  // These name the cause of the usual failures at once, where a watch would only keep trying.
  for (const auto& [resource, ns] : {std::pair(kueue::kMultiKueueClusters, std::string()),
                                     std::pair(kube::kSecrets, options().kueue_namespace)}) {
    const auto reply = session_.call(kube::get_selected(resource, {.ns = ns, .fields = "metadata.name=-"}));
    if (!reply.ok()) return Error{cannot("list the manager's " + resource.kind + "s", reply)};
  }
  auto fleet = dispatcher::Fleet::create(session_.environment(), std::move(listener));
  if (!fleet) return Error{fleet.error()};
  fleet_ = std::move(*fleet);
  const auto failed = [&] { return fleet_->manager().health.state == dispatcher::Health::kInactive; };
  session_.wait([&] { return fleet_->ready() || failed(); }, kManagerPatience);
  if (!fleet_->ready()) return Error{"cannot read the manager: " + fleet_->manager().health.message};
  return fleet_.get();
}

Result<const dispatcher::Fleet*> Survey::read_all(dispatcher::FleetListener listener) {
  auto fleet = read_manager(std::move(listener));
  if (fleet) session_.wait([&] { return fleet_->settled(); }, patience_);
  return fleet;
}

void Survey::ask(kube::Api& api, kube::Request request, std::function<void(const kube::Reply&)> done) {
  request.timeout = patience_;
  asked_.push_back(api.send(std::move(request), [this, done = std::move(done)](const kube::Reply& reply) {
    ++answered_;
    done(reply);
  }));
}

// With a limit of its own, because a worker's Api that is replaced meanwhile never calls back.
void Survey::collect() {
  session_.wait([this] { return answered_ == asked_.size(); }, patience_ + 1s);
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

std::string cannot(const std::string& what, const kube::Reply& reply) {
  std::string step;
  if (reply.code == 0) step = "; check the cluster's address and your network";
  if (reply.code == 401) step = "; log in again";
  if (reply.code == 403) step = "; ask an admin for access, or use another context";
  if (reply.code == 404 && !reply.body["details"]["name"])
    step = "; check the context, and that the CRD is installed";
  return "cannot " + what + ": " + reply.error + step;
}

}  // namespace rayferry::cli
