#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/base64.h"
#include "base/file.h"
#include "base/yaml.h"
#include "cli/commands/commands.h"
#include "cli/membership/editor.h"
#include "cli/support/leader.h"
#include "kube/meta/selector.h"
#include "kubeconfig/address.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

constexpr const char* kPlaceholder = "PUT-THE-TOKEN-HERE";
// To connect, the controller needs several answers of the worker's in a row.
constexpr int kAnswersToConnect = 3;

// What the flags ask for.
struct Order {
  Membership membership;
  std::vector<Permission> permissions;
  Json labels;
  Json annotations;
  std::optional<bool> secrets;  // Unset: as the worker has granted them so far.
};

void leave_out(std::vector<Permission>& permissions, std::string_view feature) {
  std::erase_if(permissions, [&](const Permission& each) { return each.feature == feature; });
}

Result<Order> order_of(const Arguments& arguments, const Survey& survey) {
  if (!names_worker(arguments))
    return Error{"say how to reach the worker, with --worker-context or --worker-kubeconfig"};
  if (arguments.has("--only") && !arguments.on("--dry-run")) return Error{"--only needs --dry-run"};
  const auto membership = membership_of(arguments, survey);
  if (!membership) return Error{membership.error()};
  Order order{*membership, worker_permissions(survey.options().kinds)};
  for (const std::string& feature : arguments.values("--without")) {
    if (feature == "copying" || feature == "secrets") {
      if (arguments.has("--with")) return Error{"--with secrets contradicts --without " + feature};
      order.secrets = false;
    }
    leave_out(order.permissions, feature);
  }
  if (arguments.has("--with")) order.secrets = true;
  for (const std::string& label : arguments.values("--label")) {
    const auto [key, value] = cut(label, "=");
    const std::string_view key_name = key.substr(key.find('/') + 1);
    if (key == label || key_name.empty() || !kube::is_label_value(key_name) || !kube::is_label_value(value))
      return Error{"--label: expected KEY=VALUE, not " + in_quotes(label)};
    order.labels.set(key, value);
  }
  if (arguments.has("--tier")) {
    const std::string tier = arguments.value("--tier");
    if (!parse_integer(tier)) return Error{"--tier: expected a whole number, not " + in_quotes(tier)};
    order.annotations.set(dispatcher::kTier, tier);
  }
  if (arguments.has("--server")) {
    if (const auto url = kubeconfig::parse_server_url(arguments.value("--server")); !url)
      return Error{"--server: " + url.error()};
  }
  for (const std::string& config : arguments.values("--multikueue-config")) {
    if (!kube::is_object_name(config))
      return Error{"--multikueue-config: " + in_quotes(config) + " is not a name"};
  }
  return order;
}

class Join {
 public:
  Join(const Arguments& arguments, Survey& survey, Order order, kubeconfig::Connection admin)
      : arguments_(arguments), survey_(survey), order_(std::move(order)), admin_(std::move(admin)) {}

  int run() {
    for (const auto step : {&Join::read_authority, &Join::choose_configs, &Join::check_name}) {
      if (const auto error = (this->*step)()) return problem(error->value());
    }
    if (arguments_.on("--dry-run")) {
      if (!order_.secrets.value_or(false)) leave_out(order_.permissions, "secrets");
      return print();
    }
    const auto token = set_up_worker();
    const auto error = token ? set_up_manager(*token) : Error{token.error()};
    if (error) return problem(error->value());
    editor_.say(name_ + " has joined. To check its queues, run: rayferry doctor");
    return editor_.finish();
  }

 private:
  Json kubeconfig_with(const std::string& token) const {
    if (arguments_.has("--server"))
      return worker_kubeconfig(name_, arguments_.value("--server"), "", authority_, token);
    return worker_kubeconfig(name_, format_url(admin_.server), admin_.tls_server_name, authority_, token);
  }

  Result<kubeconfig::Connection> as_controller(const std::string& text) const {
    return kubeconfig::load_untrusted(session_.environment().host, text, "the controller's kubeconfig")
        .connection;
  }

  std::optional<Error> read_authority() {
    if (admin_.insecure_skip_tls_verify)
      return Error{"the worker's context turns off TLS verification; give it a certificate-authority"};
    const kubeconfig::Material& given = admin_.certificate_authority;
    const Result<std::string> authority = given.file.empty() ? given.data : read_file(given.file);
    if (!authority) return Error{authority.error()};
    authority_ = *authority;
    const auto vetted = as_controller(to_yaml(kubeconfig_with(kPlaceholder)));
    if (!vetted) return Error{vetted.error()};
    server_ = vetted->server;
    if (admin_.server == session_.environment().manager.server) {
      return Error{fmt::format(
          "that is the manager itself; to run jobs there too, annotate a MultiKueueCluster with {}",
          dispatcher::kManagerQueue)};
    }
    return {};
  }

  std::optional<Error> choose_configs() {
    const kube::Reply checks = session_.list(kueue::kAdmissionChecks);
    const kube::Reply configs = checks.ok() ? session_.list(kueue::kMultiKueueConfigs) : checks;
    if (!configs.ok()) return Error{cannot("read Kueue's objects on the manager", configs)};
    present_configs_ = configs.body["items"].items();
    configs_ = arguments_.values("--multikueue-config");
    if (!configs_.empty()) return {};
    configs_ = configs_in_use(checks.body["items"].items(), present_configs_);
    if (configs_.empty())
      return Error{"the manager has no MultiKueueConfig yet; name one with --multikueue-config"};
    if (configs_.size() > 1) return Error{"choose with --multikueue-config among " + join(configs_, ", ")};
    return {};
  }

  // If the name came to mean another cluster, its jobs would look deleted and start a second time.
  std::optional<Error> check_name() {
    const kube::Reply entry = session_.call(kube::get(kueue::kMultiKueueClusters, {"", name_}));
    if (entry.absent()) return {};
    if (!entry.ok()) return Error{cannot("read the MultiKueueCluster", entry)};
    const Error taken{fmt::format(
        "{0} may be another cluster already; choose another name, or first run 'rayferry leave {0}'", name_)};
    const Json& source = entry.body["spec"]["clusterSource"]["kubeConfig"];
    if (source["locationType"] != "Secret" ||
        !kube::annotation(entry.body, dispatcher::kManagerQueue).empty())
      return taken;
    has_other_secret_ = source["location"] != kube::name(order_.membership.secret({}).object);
    const kube::Reply secret = session_.call(
        kube::get(kube::kSecrets, {order_.membership.manager_namespace, source["location"].str()}));
    if (secret.absent()) return {};
    if (!secret.ok()) return Error{cannot("read its Secret", secret)};
    const auto old = as_controller(from_base64(secret.body["data"]["kubeconfig"].str()).value_or(""));
    if (!old || old->server == server_ || old->server == admin_.server) return {};
    if (!authority_.empty() && old->certificate_authority.data == authority_) return {};
    return taken;
  }

  Result<std::string> set_up_worker() {
    auto worker = session_.connect(admin_);
    if (!worker) return Error{worker.error()};
    kube::Request probe = kube::get_path(kueue::kWorkloads.group_path());
    probe.timeout = survey_.patience();
    const kube::Reply kueue = session_.call(**worker, probe);
    if (kueue.code == 404)
      return Error{"the worker does not serve " + kueue::kWorkloads.api_version() +
                   "; install or upgrade Kueue there"};
    if (!kueue.ok()) return Error{cannot("reach the worker", kueue)};

    if (!order_.secrets) {
      const Manifest role = order_.membership.on_worker({}).at(1);
      const kube::Reply present = session_.call(**worker, kube::get(role.resource, kube::key(role.object)));
      if (!present.ok() && !present.absent()) return Error{cannot("read the worker's ClusterRole", present)};
      order_.secrets = contains(present.body["rules"].dump(), in_quotes(kube::kSecrets.plural));
    }
    if (!*order_.secrets) leave_out(order_.permissions, "secrets");
    const std::vector<Manifest> manifests = order_.membership.on_worker(order_.permissions);
    for (const Manifest& manifest : manifests) {
      if (const auto made = editor_.ensure(**worker, manifest); !made) return Error{made.error()};
    }
    const kube::Key key = kube::key(manifests.back().object);
    for (const Instant deadline = session_.loop().now() + survey_.patience();
         session_.loop().now() < deadline;) {
      const kube::Reply secret = session_.call(**worker, kube::get(kube::kSecrets, key));
      const std::string token = from_base64(secret.body["data"]["token"].str()).value_or("");
      if (!token.empty()) return token;
      session_.wait([] { return false; }, 100ms);
    }
    return Error{"the worker has put no token in the Secret " + key.str() +
                 "; check its kube-controller-manager, and run this again"};
  }

  // A check names only workers that are inactive. So a new one gets its Secret last, once it has been named
  // for the lack of it: when the name then goes, the controller has connected.
  std::optional<Error> set_up_manager(const std::string& token) {
    const Manifest secret = order_.membership.secret(kubeconfig_with(token));
    const bool is_new =
        !has_other_secret_ && session_.call(kube::get(kube::kSecrets, kube::key(secret.object))).absent();
    std::optional<Error> silence;
    if (is_new) {
      if (auto error = enrol()) return error;
      silence = await_report(Report::kInactive);
    }
    if (const auto made = editor_.ensure(session_.manager(), secret); !made) return Error{made.error()};
    if (auto error = is_new ? std::nullopt : enrol()) return error;
    if (!silence) silence = await_report(Report::kActive);
    if (!silence && !unwatched_.empty())
      editor_.say("Not waiting for a connection, since " + unwatched_ + ".");
    return silence;
  }

  std::optional<Error> enrol() {
    kube::Api& manager = session_.manager();
    const auto entry = editor_.ensure(manager, order_.membership.cluster(order_.labels, order_.annotations));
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

  // Until every check that leads to the worker says so. If nobody is going to, `unwatched_` tells why.
  std::optional<Error> await_report(Report wanted) {
    const kube::Key key{order_.membership.manager_namespace, std::string(dispatcher::kLeaseName)};
    const Instant deadline = session_.loop().now() + kAnswersToConnect * survey_.patience();
    for (; unwatched_.empty(); session_.wait([] { return false; }, 100ms)) {
      const kube::Reply all = session_.list(kueue::kAdmissionChecks);
      if (!all.ok()) return Error{cannot("list AdmissionChecks", all)};
      const std::vector<Json> checks = reporting_checks(all.body["items"].items(), configs_);
      const kube::Reply lease = session_.call(kube::get(kube::kLeases, key));
      if (checks.empty()) unwatched_ = "no AdmissionCheck leads to " + name_ + " yet";
      if (leader(lease.body, survey_.now()).empty())
        unwatched_ = lease.ok() || lease.absent() ? "no controller holds the Lease" : lease.error;
      const auto behind =
          std::ranges::find_if(checks, [&](const Json& check) { return report_on(check, name_) != wanted; });
      if (!unwatched_.empty() || behind == checks.end()) break;
      if (session_.loop().now() < deadline) continue;
      return Error{fmt::format(
          "{} is set up, but the controller has not connected to it: the AdmissionCheck {} says {}; see the "
          "controller's log, and pass --server if it needs another address than {}",
          name_, kube::name(*behind), in_quotes(kube::condition(*behind, "Active")["message"].str()),
          format_url(server_))};
    }
    return {};
  }

  // The Secret is in clear, so that the token can be put in.
  Json manager_objects() const {
    Json secret = order_.membership.secret({}).object.erase("data");
    secret.set({"stringData", "kubeconfig"}, to_yaml(kubeconfig_with(kPlaceholder)));
    Json objects = Json::array({secret, order_.membership.cluster(order_.labels, order_.annotations).object});
    for (const std::string& name : configs_) {
      const auto present = std::ranges::find(present_configs_, name, kube::name);
      Json config =
          with_worker(present == present_configs_.end() ? Json() : *present, name, name_, order_.labels)
              .object;
      for (const char* field : {"creationTimestamp", "generation", "resourceVersion", "uid"})
        config.erase({"metadata", field});
      objects.push(
          config.erase({"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}));
    }
    return objects;
  }

  int print() const {
    Json sides = Json::object({{"manager", manager_objects()}});
    for (const Manifest& manifest : order_.membership.on_worker(order_.permissions))
      sides.edit("worker").push(manifest.object);
    if (arguments_.has("--only")) sides.erase(arguments_.value("--only") == "worker" ? "manager" : "worker");
    if (arguments_.value(kOutputFlag.name) == "json")
      return print_structured(arguments_, sides) ? kFine : kProblem;
    for (const char* side : {"worker", "manager"}) {
      for (const Json& object : sides[side].items()) {
        std::cout << "---\n# On the " << side << ".\n";
        if (object["stringData"])
          std::cout << "# The token is in the Secret on the worker. Keep it out of version control.\n";
        std::cout << trim(to_yaml(object)) << '\n';
      }
    }
    return kFine;
  }

  const Arguments& arguments_;
  Survey& survey_;
  Session& session_ = survey_.session();
  Editor editor_{arguments_, session_};
  Order order_;
  std::string name_ = order_.membership.name;
  kubeconfig::Connection admin_;
  std::string authority_;
  kubeconfig::Url server_;  // As the controller reaches it.
  std::vector<Json> present_configs_;
  std::vector<std::string> configs_;
  bool has_other_secret_ = false;  // Its entry must not lose that one before ours is there.
  std::string unwatched_;
};

int join_worker(const Arguments& arguments, Survey& survey) {
  const auto order = order_of(arguments, survey);
  if (!order) return wrong_usage(order.error());
  const auto admin = worker_connection(arguments);
  return admin ? Join(arguments, survey, *order, *admin).run() : problem(admin.error());
}

}  // namespace

Command join_command() {
  return {"join", "Make a cluster a worker, or bring its set-up up to date",
          "join w3 --worker-context gpu-east --label region=east",
          with_worker_flags(
              {{"--server", "URL", "Where the controller reaches the worker, if not where you do"},
               {.name = "--multikueue-config",
                .value = "NAME",
                .help = "The config to add it to, unless there is just one",
                .repeated = true},
               {.name = "--label",
                .value = "KEY=VALUE",
                .help = "A label for cluster selectors",
                .repeated = true},
               {"--tier", "N", "Lower tiers fill first (default 100)"},
               {.name = "--with",
                .value = "FEATURE",
                .help = "Also grant secrets, to copy them and to read a dashboard's token",
                .choices = {"secrets"}},
               {.name = "--without",
                .value = "FEATURE",
                .help = "Grant nothing for queues, copying, secrets, logs, pods, events or interactive",
                .choices = {"queues", "copying", "secrets", "logs", "pods", "events", "interactive"},
                .repeated = true},
               {"--dry-run", "", "Print the objects, and change nothing"},
               {.name = "--only",
                .value = "CLUSTER",
                .help = "Print only those for the worker, or the manager",
                .choices = {"worker", "manager"}}}),
          Survey::command(join_worker)};
}

}  // namespace rayferry::cli
