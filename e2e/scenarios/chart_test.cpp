#include <filesystem>
#include <set>

#include "adapter/kind.h"
#include "adapter/ray/resources.h"
#include "base/base64.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/ray/kubelet.h"
#include "e2e/fakes/slices.h"
#include "e2e/harness/tools.h"
#include "kueue/names.h"

namespace rayferry::scenarios {
namespace {

const kube::Resource kServices{"", "v1", "Service", "services"};
const kube::Resource kApiServices{"apiregistration.k8s.io", "v1", "APIService", "apiservices"};
const kube::Resource kWebhooks{"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration",
                               "mutatingwebhookconfigurations"};
constexpr const char* kLogApiName = "v1.logs.rayferry.io";

fleet::Outcome render(const std::string& values) {
  const std::string file = fleet::write_file(fleet::scratch("helm/values.yaml"), values);
  return helm(
      {"template", "rayferry", source_file("deploy/chart"), "--kube-version=1.34.0", "--values", file});
}

Json rendered(const std::string& values) {
  return Json::array(fleet::must(parse_yaml_documents(output_of(render(values)))));
}

// The chart, installed on the manager in the scenario's namespace. There is no kubelet, so `run` plays its
// part.
class Release {
 public:
  Release(Scenario& s, const std::string& values, const std::string& chart = source_file("deploy/chart"))
      : s_(s) {
    deploy("install", values, chart);
  }
  ~Release() {
    uninstall();
    s_.manager.remove(kApiServices, kLogApiName);  // The next test may begin before it has been collected.
  }

  void upgrade(const std::string& values) const { deploy("upgrade", values, source_file("deploy/chart")); }
  std::string notes() const { return output_of(on_manager({"get", "notes", "rayferry"})); }
  fleet::Outcome uninstall() const { return on_manager({"uninstall", "rayferry"}); }
  Json pod() const { return s_.manager.get(kube::kDeployments, "rayferry")["spec"]["template"]; }
  std::string tls_dir() const { return folder_ + "/etc/rayferry/tls"; }

  // Starts the pod's command, with its volumes and its ServiceAccount, and waits for its readiness probe.
  void run() const {
    const Json spec = pod()["spec"];
    const Json& container = spec["containers"].item(0);
    for (const Json& mount : container["volumeMounts"].items()) {
      write_volume(spec["volumes"].find("name", mount["name"].str()), folder_ + mount["mountPath"].str());
    }
    std::vector<std::string> flags;
    for (const Json& arg : container["args"].items()) {
      const auto [flag, path] = cut(arg.str(), "=/");
      if (arg != "run")
        flags.push_back(path.empty() ? arg.str()
                                     : std::string(flag) + "=" + folder_ + "/" + std::string(path));
    }
    flags.insert(flags.end(), {"--listen", loopback(port_), "--tls-listen", loopback(tls_port_)});
    const Json user = Json().set("token", s_.manager.token(spec["serviceAccountName"].str()));
    const Json kubeconfig = fleet::make_kubeconfig("manager", s_.manager.server(), s_.manager.ca_pem(), user);
    s_.rayferry.options = {
        .flags = flags, .kubeconfig_file = fleet::write_file(folder_ + "/kubeconfig", to_yaml(kubeconfig))};
    route_to_loopback();
    s_.start();
    EVENTUALLY(http_get(port_, container["readinessProbe"]["httpGet"]["path"].str()).status == 200);
    CHECK(http_get(port_, container["livenessProbe"]["httpGet"]["path"].str()).status == 200);
    if (s_.manager.get(kWebhooks, "zz-rayferry"))
      EVENTUALLY(is_handed_over(s_, plain_job(s_, "job", kube::kBatchJobs)));
  }

  // Returns the requests that the manager has forbidden, from the controller's metrics.
  std::string forbidden() const {
    auto lines = split(http_get(port_, "/metrics").body, '\n');
    std::erase_if(lines,
                  [](const auto& line) { return !contains(line, "cluster=\"(manager)\",code=\"403\""); });
    return join(lines, "\n");
  }

  void edit_webhook(const Cluster::Change& change) const {
    s_.manager.edit(kWebhooks, "zz-rayferry", [&](Json& hooks) {
      for (Json& hook : hooks.edit("webhooks").edit_items()) change(hook.edit("clientConfig"));
    });
  }

  void route_service_to(const std::string& host) const {
    s_.manager.patch(kServices, "rayferry",
                     Json().set("spec", Json::object({{"type", "ExternalName"}, {"externalName", host}})));
  }

 private:
  fleet::Outcome on_manager(std::vector<std::string> args) const {
    args.insert(args.end(), {"--namespace", s_.id});
    return helm(args, s_.manager.kubeconfig_file());
  }

  void deploy(const std::string& verb, const std::string& values, const std::string& chart) const {
    const std::string file = fleet::write_file(folder_ + "/values.yaml", values);
    CHECK(contains(output_of(on_manager({verb, "rayferry", chart, "--values", file})), "rayferry doctor"));
  }

  void write_volume(const Json& volume, const std::string& folder) const {
    const Json plain = s_.manager.get(kube::kConfigMaps, volume["configMap"]["name"].str());
    for (const auto& [file, text] : plain["data"].members())
      fleet::write_file(folder + "/" + file, text.str());
    const Json secret = s_.manager.get(kube::kSecrets, volume["secret"]["secretName"].str());
    for (const auto& [file, text] : secret["data"].members()) {
      fleet::write_file(folder + "/" + file, from_base64(text.str()).value());
    }
  }

  // The API server still checks the chart's certificate against the Service's name.
  void route_to_loopback() const {
    if (s_.manager.get(kWebhooks, "zz-rayferry"))
      edit_webhook([&](Json& client) { client.set({"service", "port"}, tls_port_); });
    if (s_.manager.get(kApiServices, kLogApiName))
      s_.manager.patch(kApiServices, kLogApiName, Json().set({"spec", "service", "port"}, tls_port_));
    route_service_to("localhost");
  }

  Scenario& s_;
  std::string folder_ = fleet::scratch(s_.id + "/pod");
  int port_ = fleet::reserve_port();
  int tls_port_ = fleet::reserve_port();
};

// Returns whether the manager passes requests for logs on to the controller.
bool serves_logs(const Scenario& s) {
  return kube::is_true(s.manager.get(kApiServices, kLogApiName), "Available") &&
         s.manager.send(kube::get_path("/apis/logs.rayferry.io/v1")).body["resources"].is_array();
}

// Returns the chart with the APIService in it, as earlier releases had it for cert-manager.
std::string chart_with_api_service(const Scenario& s) {
  std::string chart = fleet::scratch(s.id + "/chart");
  fleet::write_file(chart + "/templates/api-service.yaml", R"(
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.logs.rayferry.io
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/rayferry}
spec:
  group: logs.rayferry.io
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: rayferry, namespace: {{ .Release.Namespace }}, port: 443}
)");
  std::filesystem::copy(source_file("deploy/chart"), chart, std::filesystem::copy_options::recursive);
  return chart;
}

// Returns the commands of the manual, for a release in that namespace.
std::string uninstall_steps(const std::string& ns) {
  const std::string manual = source_text("docs/upgrade.md");
  const std::string_view steps = cut(cut(cut(manual, "## Uninstall").second, "```sh").second, "```").first;
  const auto [before, after] = cut(steps, "-n rayferry");
  return std::string(before) + "-n " + ns + std::string(after);
}

std::string webhook_kinds(const Json& objects) {
  std::set<std::string> kinds;
  for (const Json& rule : objects.find("kind", kWebhooks.kind)["webhooks"].item(0)["rules"].items()) {
    kinds.insert(rule["apiGroups"].item(0).str() + "/" + rule["apiVersions"].item(0).str() + "/" +
                 rule["resources"].item(0).str());
  }
  return join({kinds.begin(), kinds.end()}, " ");
}

TEST_SUITE("local") {
  TEST_CASE(
      "the chart installs, keeps its certificate on upgrade, dispatches with its own rights, and "
      "uninstalls") {
    Scenario s({.w2 = {.cpu = "0"}, .check_controller = fakes::kMultiKueue, .start = false});
    s.manager.patch(kube::kNamespaces, s.id,
                    Json().set({"metadata", "labels", "pod-security.kubernetes.io/enforce"}, "restricted"));
    const Release release(s, "");
    const Json first_pod = release.pod();
    const Json certificate = s.manager.get(kube::kSecrets, "rayferry")["data"];
    Json pod = fakes::object(kube::kPods, {s.id, "pod"}).set("spec", first_pod["spec"]);
    CHECK(try_out(s.manager, kube::kPods, pod).error == "");
    CHECK(contains(try_out(s.manager, kube::kPods, pod.erase({"spec", "securityContext"})).error,
                   "restricted"));

    release.upgrade("{config: {replace-multikueue: true}, rbac: {copySecrets: true}}");
    CHECK(s.manager.get(kube::kSecrets, "rayferry")["data"] == certificate);
    CHECK(release.pod() != first_pod);

    release.run();
    const Json job = s.manager.create(plain_job(s));
    running(s, job);
    s.w1.remove(kueue::kWorkloads, kube::name(s.workload(job)));
    EVENTUALLY(s.starts(job) == "w1 w1");
    finish(s.w1, job);
    EVENTUALLY(completed(s, job) && is_clean(s.w1));
    EVENTUALLY(event(s.manager, s.workload(job), "MultiKueue"));
    CHECK(kube::is_true(entry(s, "w1"), "Active"));
    EVENTUALLY(serves_logs(s));
    CHECK(release.forbidden() == "");
    CHECK(s.rayferry.stop() == 0);
    CHECK(
        s.manager.in(fleet::kKueueNamespace).get(kube::kLeases, "rayferry")["spec"]["holderIdentity"].str() ==
        "");

    output_of(release.uninstall());
    const std::string kinds =
        "apiservices,clusterrolebindings,clusterroles,configmaps,deployments,mutatingwebhookconfigurations,"
        "poddisruptionbudgets,rolebindings,roles,secrets,serviceaccounts,services";
    EVENTUALLY(!s.manager.get(kApiServices, kLogApiName));
    CHECK(output_of(s.manager.kubectl({"get", "--all-namespaces", "--output=name",
                                       "--selector=app.kubernetes.io/name=rayferry", kinds})) == "");
  }

  TEST_CASE("doctor gives the Service of a controller that has just started the time to come up") {
    Scenario s({.workers = {"w1"}, .start = false});
    const Release release(s, "");
    release.run();
    EVENTUALLY(serves_logs(s));
    // Connections are refused there, as they are until kube-proxy has heard of the new pods.
    release.route_service_to("127.0.0.2");
    EVENTUALLY(!serves_logs(s) && !kube::is_true(s.manager.get(kApiServices, kLogApiName), "Available"));

    fleet::Process doctor({{rayferry_binary(), "doctor", "--kubeconfig", s.manager.kubeconfig_file()}},
                          fleet::scratch(s.id + "/doctor.log"));
    EVENTUALLY(!doctor.output().empty());
    release.route_service_to("localhost");
    doctor.wait();
    INFO(doctor.output());
    CHECK(contains(doctor.output(), "has only just started"));
    CHECK(!contains(doctor.output(), "it is not available"));
    CHECK(!contains(doctor.output(), "it did not set managedBy"));
  }

  TEST_CASE("namespaces can be deleted after rayferry is scaled to 0, and its own can be while it runs") {
    Scenario s({.workers = {"w1"},
                .own_clusters = {{.name = "manager", .crd_folders = fleet::kueue_crd_folders()}},
                .start = false});
    const fleet::Process namespace_controller(
        fleet::controller_manager(s.manager.kubeconfig_file(), "namespace"),
        fleet::scratch(s.id + "/namespace-controller.log"));
    const Release release(s, "");
    release.run();
    EVENTUALLY(serves_logs(s));

    output_of(s.manager.kubectl({"scale", "deployment", "rayferry", "--replicas=0"}));
    CHECK(s.rayferry.stop() == 0);
    // The manager may take a minute to notice that one is unavailable, and deletes namespaces until then.
    CHECK(!s.manager.get(kApiServices, kLogApiName));
    s.manager.create(fakes::object(kube::kNamespaces, {"", "other"}));
    s.manager.remove(kube::kNamespaces, "other");
    EVENTUALLY(!s.manager.get(kube::kNamespaces, "other"));

    output_of(s.manager.kubectl({"scale", "deployment", "rayferry", "--replicas=1"}));
    release.run();
    EVENTUALLY(serves_logs(s));
    s.manager.remove(kube::kNamespaces, s.id);
    EVENTUALLY(!s.manager.get(kube::kDeployments, "rayferry"));
    s.rayferry.kill();
    EVENTUALLY(!s.manager.get(kube::kNamespaces, s.id));
    CHECK(!s.manager.get(kApiServices, kLogApiName));
  }

  TEST_CASE(
      "the log API outlasts a chart that held its APIService, follows a new authority, and can be off") {
    Scenario s({.workers = {"w1"}, .start = false});
    const Release release(s, "webhook: {enabled: false}", chart_with_api_service(s));
    release.run();
    EVENTUALLY(serves_logs(s));
    const Json helms = s.manager.get(kApiServices, kLogApiName);
    release.upgrade("webhook: {enabled: false}");
    EVENTUALLY(kube::uid(s.manager.get(kApiServices, kLogApiName)) != kube::uid(helms) && serves_logs(s));

    // This is what happens when cert-manager renews the certificate.
    const pki::Identity authority = pki::make_authority("next");
    fleet::write_identity(release.tls_dir(),
                          pki::issue(authority, "rayferry", {}, {"rayferry." + s.id + ".svc"}));
    fleet::write_file(release.tls_dir() + "/ca.crt", authority.certificate);
    EVENTUALLY(s.manager.get(kApiServices, kLogApiName)["spec"]["caBundle"] ==
               to_base64(authority.certificate));
    EVENTUALLY(serves_logs(s));

    const Json foreign = R"({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
      "metadata": {"name": "v1.example.com"},
      "spec": {"group": "example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}})"_json;
    const auto as_controller = [&](std::vector<std::string> args) {
      args.insert(args.end(),
                  {"--dry-run=server", "-f", "-", "--as=system:serviceaccount:" + s.id + ":rayferry"});
      return s.manager.kubectl(args, foreign.dump()).err;
    };
    CHECK(contains(as_controller({"create"}), "forbidden"));
    CHECK(contains(as_controller({"apply", "--server-side"}), "forbidden"));

    release.upgrade("{webhook: {enabled: false}, logs: {enabled: false}}");
    EVENTUALLY(!s.manager.get(kApiServices, kLogApiName));
  }

  TEST_CASE("the manual's steps uninstall with a job running, and leave nothing on a worker") {
    Scenario s({.workers = {}, .start = false});
    const Joiner w1(s, s.w1), w2(s, s.w2);
    for (const Joiner* worker : {&w1, &w2})
      output_of(s.cli(worker->args("join", {"--multikueue-config", s.id})));
    const Release release(s, "");
    release.run();
    s.manager.create(fakes::object(kube::kConfigMaps, {s.id, "code"})
                         .set({"metadata", "labels"}, prefixed("copy", "true")));
    const auto submit = [&](fakes::JobSpec spec) {
      return s.manager.create(
          s.job(std::move(spec))
              .set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "volumes"},
                   R"([{"name": "code", "configMap": {"name": "code"}}])"_json));
    };
    const Json kept = submit({.name = "kept"});
    finish(running(s, kept), kept);
    EVENTUALLY(completed(s, kept));
    const Json job = submit({});
    const std::string host = running(s, job).name();

    const std::string steps = uninstall_steps(s.id);
    for (const std::string& line : split(cut(steps, "helm").first, '\n'))
      CHECK(contains(release.notes(), line));
    const std::string bin = fleet::scratch(s.id + "/bin");
    std::filesystem::create_directories(bin);
    std::filesystem::create_symlink(fleet::find_program(rayferry_binary()), bin + "/rayferry");
    const std::string kubeconfigs =
        join({s.manager.kubeconfig_file(), s.w1.kubeconfig_file(), s.w2.kubeconfig_file()}, ":");
    const fleet::Outcome outcome =
        fleet::run({{"bash", "-ec", steps},
                    {{"PATH", bin + ":" + fleet::env("KUBEBUILDER_ASSETS") + ":" + fleet::env("PATH")},
                     {"HOME", fleet::scratch("helm")},
                     {"KUBECONFIG", kubeconfigs}}});
    CHECK(contains(output_of(outcome), "w2 has left."));
    CHECK(!contains(outcome.err, "rayferry:"));
    s.rayferry.kill();

    for (const Cluster* worker : {&s.w1, &s.w2}) {
      EVENTUALLY(is_clean(*worker) && worker->list(adapter::kRayJobs).empty() &&
                 worker->list(adapter::kRayClusters).empty());
      CHECK(!worker->get(kube::kConfigMaps, "code"));
      CHECK(output_of(worker->kubectl({"get", "-A", "-o", "name", "-l", "rayferry.io/made-by",
                                       "clusterroles,clusterrolebindings,secrets,serviceaccounts"})) == "");
    }
    CHECK(s.starts(job) == host);
    CHECK(succeeded(s, kept));
    CHECK(!s.manager.in(fleet::kKueueNamespace).get(kube::kLeases, "rayferry"));
    EVENTUALLY(!s.manager.get(kApiServices, kLogApiName));
  }

  TEST_CASE("the chart's rights cover the manager as a worker, but not other namespaces' Secrets") {
    Scenario s({.workers = {}, .start = false});
    s.manager.create(fakes::multikueue_cluster("home", "never-read")
                         .set({"metadata", "annotations"}, prefixed("manager-queue", kLocalQueue)));
    s.set_workers({"home"});
    const Release release(
        s, "{rbac: {managerAsWorker: true}, logs: {enabled: false}, config: {kinds: [RayJob]}}");
    const auto may = [&](const char* verb, const char* what, const std::string& ns) {
      return s.manager
                 .kubectl({"auth", "can-i", verb, what, "-n", ns,
                           "--as=system:serviceaccount:" + s.id + ":rayferry"})
                 .status == 0;
    };
    EVENTUALLY(may("list", "pods", "default"));
    CHECK(!may("get", "pods", "default"));
    CHECK(may("list", "events.events.k8s.io", "default"));
    CHECK(may("delete", "rayclusters.ray.io", "default"));

    release.upgrade("{rbac: {managerAsWorker: true}}");
    release.run();
    const Json job = s.manager.create(plain_job(s));
    EVENTUALLY(state(s.manager, job) == "Running");
    s.manager.remove(adapter::kRayJobs, "job");
    EVENTUALLY(is_clean(s.manager));
    CHECK(may("list", "secrets", fleet::kKueueNamespace));
    CHECK(!may("list", "secrets", "default"));
  }

  TEST_CASE("the chart's role for users is enough for logs, explain and jobs") {
    Scenario s({.workers = {"w1"}, .start = false});
    const Release release(s, "{rbac: {copySecrets: true}}");
    release.run();
    output_of(s.manager.kubectl({"create", "rolebinding", "user", "--clusterrole=rayferry-user",
                                 "--serviceaccount=" + s.id + ":user"}));
    // All the user's requests go through this proxy, which shows any that is forbidden.
    const kubeconfig::Connection anonymous{.server = s.manager.connection().server,
                                           .certificate_authority = {s.manager.ca_pem()}};
    proxy::FaultProxy door(fleet::loop(), anonymous, s.local(s.manager).tls_dir());
    const std::string kubeconfig =
        fleet::write_file(fleet::scratch(s.id + "/user"),
                          to_yaml(fleet::make_kubeconfig("manager", door.url(), s.manager.ca_pem(),
                                                         Json().set("token", s.manager.token("user")))));
    const auto as_user = [&](std::vector<std::string> args) {
      args.insert(args.end(), {"-n", s.id, "--kubeconfig", kubeconfig});
      return output_of(s.cli(args));
    };

    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.manager.create(plain_job(s).erase({"spec", "submissionMode"}));
    const Json pod = ray::output_pod(on(running(s, job), job));
    kubelet.run(pod)->write("one\n");
    Json needy = s.job({.name = "needy", .annotations = prefixed("clusters", "w9")});
    s.manager.create(needy.set({"spec", "rayClusterSpec", "headGroupSpec", "template", "spec", "volumes"},
                               R"([{"name": "code", "configMap": {"name": "code"}}])"_json));
    EVENTUALLY(serves_logs(s) && !reason(s, on(s.manager, needy)).empty());

    // A real KubeRay has made a submitter of its own, which has no kubelet.
    CHECK(as_user({"logs", "job", "--pod", kube::name(pod)}) == "one\n");
    CHECK(contains(as_user({"explain", "needy"}), "ConfigMap code is not on the manager"));
    CHECK(contains(as_user({"jobs"}), "rayjob/job "));
    for (const proxy::Seen& each : door.seen()) CHECK_MESSAGE(each.status != 403, each.request.target);
    CHECK(release.forbidden() == "");
  }

  TEST_CASE("doctor names the chart's value that holds a feature back") {
    Scenario s({.workers = {}, .start = false});
    const Release release(s, "");
    const auto findings = [&] { return s.cli({"doctor"}).out; };
    CHECK(!contains(findings(), "rbac."));
    s.manager.create(fakes::multikueue_cluster("home", "never-read")
                         .set({"metadata", "annotations"}, prefixed("manager-queue", kLocalQueue)));
    s.manager.create(
        fakes::object(kube::kSecrets, {s.id, "key"}).set({"metadata", "labels"}, prefixed("copy", "true")));
    const std::string text = findings();
    CHECK(contains(text, "may not create copies. Fix: set rbac.managerAsWorker=true"));
    CHECK(contains(text,
                   "/key: it is labelled for copying, but the controller may not read it. Fix: set "
                   "rbac.copySecrets=true"));
    release.upgrade("{rbac: {managerAsWorker: true, copySecrets: true}}");
    EVENTUALLY(!contains(findings(), "rbac."));
  }

  TEST_CASE(
      "the webhook hands over only our queue's jobs, follows a new certificate, and blocks nothing when "
      "down") {
    Scenario s({.start = false});
    const Release release(s, "");
    release.run();
    for (const auto& kind : fakes::job_kinds()) CHECK(is_handed_over(s, plain_job(s, "job", kind)));
    CHECK(!is_handed_over(s, s.local_job()));
    CHECK(!is_handed_over(s, plain_job(s).set({"spec", "managedBy"}, "ray.io/kuberay-operator")));
    const Json parent = s.manager.create(plain_job(s, "parent"));
    running(s, parent);
    CHECK(!is_handed_over(s, fakes::controlled_by(plain_job(s, "child", adapter::kRayClusters), parent)));

    const pki::Identity authority = pki::make_authority("next");
    release.edit_webhook([&](Json& client) { client.set("caBundle", to_base64(authority.certificate)); });
    EVENTUALLY(!is_handed_over(s, plain_job(s)));
    fleet::write_identity(release.tls_dir(),
                          pki::issue(authority, "rayferry", {}, {"rayferry." + s.id + ".svc"}));
    EVENTUALLY(is_handed_over(s, plain_job(s)));

    s.rayferry.stop();
    const Json local = s.manager.create(s.local_job({.name = "local"}));
    const Json missed = s.manager.create(plain_job(s, "missed"));
    EVENTUALLY(s.starts(local) == "manager");
    s.rayferry.start();
    EVENTUALLY(!s.workload(missed)["spec"]["active"].boolean(true));
    CHECK(s.starts(missed) == "");
  }

  TEST_CASE("the webhook warns of an edit that restarts a job, and of no other") {
    Scenario s({.start = false});
    const Release release(s, "");
    release.run();
    const auto warning = [&](const Json& job, const Json& edited) {
      return s.manager
          .kubectl({"patch", "raycluster", kube::name(job), "--type=merge", "--dry-run=server", "--patch",
                    merge_diff(job, edited).dump()})
          .err;
    };
    const Json elastic = fakes::made_elastic(s.job({.name = "elastic"}, adapter::kRayClusters), 1);
    const Json fixed = Json(elastic).set({"metadata", "name"}, "fixed").erase({"metadata", "annotations"});
    for (const Json& job : {elastic, fixed}) {
      s.placed(s.manager.create(job));
      EVENTUALLY(fakes::is_active(on(s.manager, job)));
    }
    const Json stored = on(s.manager, fixed);
    EVENTUALLY(
        contains(warning(stored, fakes::with_count(stored, 2)), "this edit stops the RayCluster on w"));
    CHECK(warning(stored, Json(stored).set({"spec", "rayVersion"}, "3")) == "");
    CHECK(warning(on(s.manager, elastic), fakes::with_count(on(s.manager, elastic), 2)) == "");
  }

  TEST_CASE("the chart covers the program's kinds and version, or the kinds that are chosen") {
    output_of(helm({"lint", "--strict", source_file("deploy/chart")}));
    std::set<std::string> kinds;
    for (const auto& kind : adapter::built_in_kinds())
      kinds.insert(kind.resource.api_version() + "/" + kind.resource.plural);
    const Json usual = rendered("");
    CHECK(webhook_kinds(usual) == join({kinds.begin(), kinds.end()}, " "));
    CHECK(output_of(fleet::run({{rayferry_binary(), "version"}})) ==
          "rayferry " + kube::label(usual.item(0), "app.kubernetes.io/version") + "\n");
    CHECK(
        webhook_kinds(rendered(
            "config: {kinds: [jobs.batch, Widget], custom-kinds: [{api-version: a.io/v2, kind: Widget}]}")) ==
        "a.io/v2/widgets batch/v1/jobs");
  }

  TEST_CASE("the chart's switches add and remove their objects, and a wrong value is refused by name") {
    const Json full = rendered(
        "{certManager: {enabled: true}, monitoring: {serviceMonitor: true, alerts: true, dashboard: true}}");
    CHECK(!full.find("kind", "Secret"));
    CHECK(full.find("kind", "Certificate")["spec"]["issuerRef"]["name"] ==
          kube::name(full.find("kind", "Issuer")));
    CHECK(kube::annotation(full.find("kind", kWebhooks.kind), "cert-manager.io/inject-ca-from") ==
          "default/rayferry");
    CHECK(full.find("kind", "Service")["spec"]["ports"].find(
        "name", full.find("kind", "ServiceMonitor")["spec"]["endpoints"].item(0)["port"].str()));
    CHECK(full.find("kind", "PrometheusRule")["spec"] ==
          fleet::must(parse_yaml(source_text("deploy/chart/alerts.yaml"))));
    CHECK(
        std::ranges::count(full.items(), source_text("deploy/chart/dashboard.json"), [](const Json& object) {
          return kube::label(object, "grafana_dashboard") == "1" ? object["data"]["rayferry.json"].str() : "";
        }) == 1);

    const Json bare = rendered("{webhook: {enabled: false}, logs: {enabled: false}}");
    CHECK(!(bare.find("kind", "Secret") || bare.find("kind", kWebhooks.kind)));
    CHECK(!contains(bare.dump(), "log-api"));
    CHECK(!contains(bare.find("kind", "Deployment").dump(), "tls"));

    for (const auto& [values, name] : {std::pair{"replica: 1", "replica"},
                                       {"config: {max-wait: 15}", "max-wait"},
                                       {"config: {kinds: [Pod]}", "pod"}}) {
      const fleet::Outcome outcome = render(values);
      CHECK(outcome.status != 0);
      CHECK(contains(outcome.err, name));
    }
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("the webhook hands over a job that Kueue puts in the default LocalQueue") {
    Scenario s({.start = false});
    for (const Cluster* cluster : {&s.manager, &s.w1})
      cluster->create(fakes::local_queue({s.id, "default"}, s.id));
    const Release release(s, "");
    release.run();
    const Json unlabelled = plain_job(s).erase({"metadata", "labels"});
    EVENTUALLY(is_handed_over(s, unlabelled));
    running(s, s.manager.create(unlabelled));
  }
}

TEST_SUITE("upstream-crds") {
  TEST_CASE("the webhook warns of a job whose CRD has no managedBy") {
    Scenario s({.own_clusters = {{.name = "manager", .crd_folders = {"kueue-v0.19.2", "kuberay-v1.2.2"}}},
                .start = false});
    const Release release(s, "");
    release.run();
    const fleet::Outcome created =
        s.manager.kubectl({"create", "--dry-run=server", "-f", "-"}, plain_job(s).dump());
    CHECK(created.status == 0);
    CHECK(contains(created.err, "this cluster's RayJob has no spec.managedBy"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
