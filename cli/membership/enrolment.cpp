#include "cli/membership/enrolment.h"

#include "base/file.h"
#include "base/yaml.h"
#include "cli/membership/token.h"
#include "cli/support/leader.h"
#include "kubeconfig/address.h"

namespace rayferry::cli {
namespace {

constexpr const char* kPlaceholder = "PUT-THE-TOKEN-HERE";
// To connect, the controller needs several answers from the worker in a row.
constexpr int kAnswersToConnect = 3;

class Join {
 public:
  Join(FleetView& view, Editor& editor, JoinOptions options)
      : view_(view), editor_(editor), options_(std::move(options)) {}

  Result<> run() {
    const auto worker = prepare().and_then([this] { return set_up_worker(); });
    if (!worker) return Error{worker.error()};
    WorkerToken token(view_, editor_, **worker, options_.membership.on_worker({}).back());
    Result<> done =
        token.obtain(options_.rotate_token).and_then(std::bind_front(&Join::set_up_manager, this));
    if (!done || !options_.rotate_token) return done;
    return token.await_use().and_then([&] { return token.revoke_others(); });
  }

  Result<Json> dry_run() {
    if (const auto prepared = prepare(); !prepared) return Error{prepared.error()};
    leave_out_unrequested({});
    Json sides = Json::object({{"manager", manager_objects()}});
    for (const Manifest& manifest : options_.membership.on_worker(options_.permissions))
      sides.edit("worker").push(manifest.object);
    return sides;
  }

 private:
  Result<> prepare() {
    return read_ca_bundle().and_then([this] { return choose_configs(); }).and_then([this] {
      return check_name();
    });
  }

  void leave_out_unrequested(const Json& present_rules) {
    std::erase_if(options_.permissions, [&](const Permission& each) {
      return std::ranges::count(kOnRequest, each.feature) > 0 &&
             std::ranges::count(options_.requested, each.feature) == 0 &&
             !contains(present_rules.dump(), in_quotes(each.path()));
    });
  }

  Json kubeconfig_with(const std::string& token) const {
    if (!options_.server.empty()) return worker_kubeconfig(name_, options_.server, "", ca_bundle_, token);
    return worker_kubeconfig(name_, format_url(options_.admin.server), options_.admin.tls_server_name,
                             ca_bundle_, token);
  }

  Result<kubeconfig::Connection> as_controller(const std::string& text) const {
    return kubeconfig::load_untrusted(session_.environment().host, text, "the controller's kubeconfig")
        .connection;
  }

  Result<> read_ca_bundle() {
    if (options_.admin.insecure_skip_tls_verify)
      return Error{"the worker's context turns off TLS verification; give it a certificate-authority"};
    const kubeconfig::DataOrFile& given = options_.admin.certificate_authority;
    const Result<std::string> ca_bundle = given.file.empty() ? given.data : read_file(given.file);
    if (!ca_bundle) return Error{ca_bundle.error()};
    ca_bundle_ = *ca_bundle;
    const auto vetted = as_controller(to_yaml(kubeconfig_with(kPlaceholder)));
    if (!vetted) return Error{vetted.error()};
    server_ = vetted->server;
    if (options_.admin.server == session_.environment().manager.server) {
      return Error{fmt::format(
          "that is the manager itself; to run jobs there too, annotate a MultiKueueCluster with {}",
          dispatcher::kManagerQueue)};
    }
    return {};
  }

  Result<> choose_configs() {
    const auto checks = view_.manager().list(kueue::kAdmissionChecks);
    const auto configs = checks ? view_.manager().list(kueue::kMultiKueueConfigs) : checks;
    if (!configs) return Error{configs.error()};
    present_configs_ = *configs;
    if (!configs_.empty()) return {};
    configs_ = configs_in_use(*checks, present_configs_);
    if (configs_.empty())
      return Error{"the manager has no MultiKueueConfig yet; name one with --multikueue-config"};
    return configs_.size() == 1 ? Result<>() : keep_configs();
  }

  // A worker that is in some of the configs already stays in just those.
  Result<> keep_configs() {
    const auto entry = view_.manager().get(kueue::kMultiKueueClusters, {"", name_});
    if (!entry) return Error{entry.error()};
    const Json labels =
        merge_patched((*entry)["metadata"]["labels"], Json::object(options_.labels.members()));
    std::vector<std::string> listing;
    for (const Json& config : present_configs_) {
      if (includes_worker(config, name_, labels)) listing.push_back(kube::name(config));
    }
    if (listing.empty()) return Error{"choose with --multikueue-config among " + join(configs_, ", ")};
    configs_ = listing;
    return {};
  }

  // If the name came to mean another cluster, its jobs would look deleted and start a second time.
  Result<> check_name() {
    const auto found = view_.manager().get(kueue::kMultiKueueClusters, {"", name_});
    if (!found) return Error{found.error()};
    const kueue::MultiKueueCluster entry(*found);
    if (!entry) return {};
    const Error taken{fmt::format(
        "{0} may be another cluster already; choose another name, or first run 'rayferry leave {0}'", name_)};
    if (!entry.has_kubeconfig_secret() || !kube::annotation(entry, dispatcher::kManagerQueue).empty())
      return taken;
    has_other_secret_ = entry.kubeconfig_location() != kube::name(options_.membership.secret({}).object);
    const auto secret = view_.manager().get(
        kube::kSecrets, {options_.membership.manager_namespace, entry.kubeconfig_location()});
    if (!secret) return Error{secret.error()};
    const auto old = as_controller(kueue::kubeconfig_in(*secret));
    if (!old || old->server == server_ || old->server == options_.admin.server) return {};
    if (!ca_bundle_.empty() && old->certificate_authority.data == ca_bundle_) return {};
    return taken;
  }

  // Creates all but the token, and returns the admin's connection.
  Result<std::unique_ptr<kube::Api>> set_up_worker() {
    auto worker = connect_as_admin(
        view_, options_.admin, kueue::kWorkloads.group_path(),
        "the worker does not serve " + kueue::kWorkloads.api_version() + "; install or upgrade Kueue there");
    if (!worker) return Error{worker.error()};
    const Manifest role = options_.membership.on_worker({}).at(1);
    const kube::Reply present = session_.call(**worker, kube::get(role.resource, kube::key(role.object)));
    if (!present.ok() && !present.absent()) return Error{cannot("read the worker's ClusterRole", present)};
    leave_out_unrequested(present.body["rules"]);
    std::vector<Manifest> manifests = options_.membership.on_worker(options_.permissions);
    manifests.pop_back();
    for (const Manifest& manifest : manifests) {
      if (const auto made = editor_.ensure(**worker, manifest); !made) return Error{made.error()};
    }
    return worker;
  }

  // An AdmissionCheck lists only its inactive workers. So a new worker gets its Secret last, after the check
  // has listed it as inactive. Once the check stops listing it, the controller has connected.
  Result<> set_up_manager(const std::string& token) {
    const Manifest secret = options_.membership.secret(kubeconfig_with(token));
    const bool is_new =
        !has_other_secret_ && session_.call(kube::get(kube::kSecrets, kube::key(secret.object))).absent();
    if (auto enrolled = is_new ? enrol() : Result<>(); !enrolled) return enrolled;
    const Result<> noticed = is_new ? await_report(Report::kInactive) : Result<>();
    if (const auto made = editor_.ensure(session_.manager(), secret); !made) return Error{made.error()};
    if (auto enrolled = is_new ? noticed : enrol(); !enrolled) return enrolled;
    Result<> connected = await_report(Report::kActive);
    if (connected && why_not_wait_)
      editor_.say("Not waiting for a connection, since " + *why_not_wait_ + ".");
    return connected;
  }

  Result<> enrol() {
    kube::Api& manager = session_.manager();
    const auto entry =
        editor_.ensure(manager, options_.membership.cluster(options_.labels, options_.annotations));
    if (!entry) return Error{entry.error()};
    for (const std::string& config : configs_) {
      const auto edited =
          editor_.edit(manager, kueue::kMultiKueueConfigs, {"", config}, [&](const Json& present) {
            return with_worker(present, config, name_, (*entry)["metadata"]["labels"]).object;
          });
      if (!edited) return Error{edited.error()};
    }
    return {};
  }

  // Waits until every check that leads to the worker reports that state, or until it is clear that none will.
  Result<> await_report(Report wanted) {
    const kube::Key key{options_.membership.manager_namespace, std::string(dispatcher::kLeaseName)};
    const Instant deadline = session_.loop().now() + kAnswersToConnect * view_.timeout();
    for (; !why_not_wait_; session_.sleep(100ms)) {
      const auto all = view_.manager().list(kueue::kAdmissionChecks);
      if (!all) return Error{all.error()};
      const auto checks = reporting_checks(*all, configs_);
      const kube::Reply lease = session_.call(kube::get(kube::kLeases, key));
      if (checks.empty()) why_not_wait_ = "no AdmissionCheck leads to " + name_ + " yet";
      if (leader(lease.body, view_.now()).empty())
        why_not_wait_ = lease.ok() || lease.absent() ? "no controller holds the Lease" : lease.error;
      const auto behind =
          std::ranges::find_if(checks, [&](const auto& check) { return report_on(check, name_) != wanted; });
      if (why_not_wait_ || behind == checks.end()) break;
      if (session_.loop().now() < deadline) continue;
      return Error{fmt::format(
          "{} is set up, but the controller has not connected to it: the AdmissionCheck {} says {}; see the "
          "controller's log, and pass --server if it needs another address than {}",
          name_, kube::name(*behind), in_quotes(behind->message()), format_url(server_))};
    }
    return {};
  }

  // The Secret is not encoded, so that the admin can put the token in.
  Json manager_objects() const {
    Json secret = options_.membership.secret({}).object.erase("data");
    secret.set({"stringData", "kubeconfig"}, to_yaml(kubeconfig_with(kPlaceholder)));
    Json objects =
        Json::array({secret, options_.membership.cluster(options_.labels, options_.annotations).object});
    for (const std::string& name : configs_) {
      const auto present = std::ranges::find(present_configs_, name, kube::name);
      Json config =
          with_worker(present == present_configs_.end() ? Json() : *present, name, name_, options_.labels)
              .object;
      for (const char* field : {"creationTimestamp", "generation", "resourceVersion", "uid"})
        config.erase({"metadata", field});
      objects.push(
          config.erase({"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}));
    }
    return objects;
  }

  FleetView& view_;
  Session& session_ = view_.session();
  Editor& editor_;
  JoinOptions options_;
  std::string name_ = options_.membership.name;

  std::string ca_bundle_;
  kubeconfig::Url server_;  // The controller reaches the worker at this address.
  std::vector<Json> present_configs_;
  std::vector<std::string> configs_ = options_.configs;
  bool has_other_secret_ = false;  // The entry must keep that Secret until ours exists.
  std::optional<std::string> why_not_wait_;
};

}  // namespace

Result<> enrol_worker(FleetView& view, Editor& editor, const JoinOptions& options) {
  return Join(view, editor, options).run();
}

Result<Json> enrolment_objects(FleetView& view, Editor& editor, const JoinOptions& options) {
  return Join(view, editor, options).dry_run();
}

}  // namespace rayferry::cli
