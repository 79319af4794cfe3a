#include "e2e/harness/fleet/control_plane.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/yaml.h"

namespace rayferry::fleet {
namespace {

struct Etcd {
  std::string url = fmt::format("http://127.0.0.1:{}", reserve_port());
  std::string peer_url = fmt::format("http://127.0.0.1:{}", reserve_port());
  Process process{go_program({"etcd", "--data-dir=" + scratch("etcd"), "--listen-client-urls=" + url,
                              "--advertise-client-urls=" + url, "--listen-peer-urls=" + peer_url,
                              "--initial-advertise-peer-urls=" + peer_url,
                              "--initial-cluster=default=" + peer_url, "--unsafe-no-fsync",
                              // Debian's etcd cannot report progress on request. A watch with no
                              // resourceVersion waits up to 3s for a report, and each one costs CPU.
                              "--experimental-watch-progress-notify-interval=2s"}),
                  scratch("etcd.log")};
};

Etcd& etcd() {
  static Etcd instance;
  return instance;
}

// A name may come again, after a test has had a cluster of its own.
std::string unused_folder(const std::string& name) {
  static std::map<std::string, int> uses;
  const int use = ++uses[name];
  return scratch(use == 1 ? name : fmt::format("{}-{}", name, use));
}

}  // namespace

std::string write_identity(const std::string& folder, const pki::Identity& identity) {
  write_file(folder + "/tls.key", identity.key);
  write_file(folder + "/tls.crt", identity.certificate);
  return folder;
}

ControlPlane::ControlPlane(const std::string& name)
    : name_(name),
      folder_(unused_folder(name)),
      authority_(pki::make_authority(name + "-ca")),
      cluster_(name, write_credentials()) {
  spawn_api_server();
}

// Returns the admin's kubeconfig.
std::string ControlPlane::write_credentials() const {
  write_file(file("ca.crt"), authority_.certificate);
  // The last name is for rayferry's log API, which the API server reaches through a Service.
  write_identity(tls_dir(),
                 pki::issue(authority_, name_, {}, {"127.0.0.1", "localhost", "rayferry.kueue-system.svc"}));
  write_file(file("tokens.key"), pki::make_authority("tokens").key);
  const pki::Identity proxy_authority = pki::make_authority("front-proxy-ca");
  write_file(file("proxy/ca.crt"), proxy_authority.certificate);
  write_identity(file("proxy"), pki::issue(proxy_authority, "front-proxy-client", {}, {}));
  return write_kubeconfig("admin");
}

std::string ControlPlane::write_kubeconfig(const std::string& user) const {
  const pki::Identity admin = pki::issue(authority_, user, {"system:masters"}, {});
  const Json credentials = Json::object(
      {{"client-certificate-data", to_base64(admin.certificate)}, {"client-key-data", to_base64(admin.key)}});
  const std::string server = fmt::format("https://127.0.0.1:{}", port_);
  return write_file(file(user + ".kubeconfig"),
                    to_yaml(make_kubeconfig(name_, server, authority_.certificate, credentials)));
}

void ControlPlane::spawn_api_server() {
  api_server_.emplace(
      go_program({
          "kube-apiserver",
          "--etcd-servers=" + etcd().url,
          "--etcd-prefix=" + folder_,
          "--bind-address=127.0.0.1",
          "--advertise-address=127.0.0.1",
          fmt::format("--secure-port={}", port_),
          "--endpoint-reconciler-type=none",
          "--service-cluster-ip-range=10.0.0.0/24",
          "--tls-cert-file=" + file("tls/tls.crt"),
          "--tls-private-key-file=" + file("tls/tls.key"),
          "--client-ca-file=" + file("ca.crt"),
          "--authorization-mode=RBAC",
          "--service-account-issuer=https://" + cluster_.name() + ".invalid",
          "--service-account-key-file=" + file("tokens.key"),
          "--service-account-signing-key-file=" + file("tokens.key"),
          "--requestheader-client-ca-file=" + file("proxy/ca.crt"),
          "--requestheader-allowed-names=front-proxy-client",
          "--requestheader-username-headers=X-Remote-User",
          "--requestheader-group-headers=X-Remote-Group",
          "--requestheader-extra-headers-prefix=X-Remote-Extra-",
          "--proxy-client-cert-file=" + file("proxy/tls.crt"),
          "--proxy-client-key-file=" + file("proxy/tls.key"),
          // No controller gives a namespace its default ServiceAccount.
          "--disable-admission-plugins=ServiceAccount",
          "--feature-gates=WatchList=false",
          // Each resource costs CPU even when it is idle.
          "--runtime-config=autoscaling/v1=false,autoscaling/v2=false,certificates.k8s.io/v1=false",
      }),
      file("kube-apiserver.log"));
}

void ControlPlane::start_api_server() {
  if (!api_server_) spawn_api_server();
  http::Response answer;
  const auto client = must(loop().client(cluster_.connection()));
  const bool ready = holds_within(3 * kTimeout, [&] {
    etcd().process.require_running();
    api_server_->require_running();
    bool answered = false;
    const Handle probe = client->send({.target = "/readyz"}, [&](http::Response response) {
      answer = std::move(response);
      answered = true;
    });
    loop().run_until([&] { return answered; });
    return answer.status == 200;
  });
  if (!ready)
    throw std::runtime_error(cluster_.name() + " has not become ready: " + answer.error + answer.body);
}

void ControlPlane::start_garbage_collector() {
  Command command = controller_manager(cluster_.kubeconfig_file(), "garbagecollector,serviceaccount-token");
  command.args.push_back("--service-account-private-key-file=" + file("tokens.key"));
  garbage_collector_.emplace(command, file("kube-controller-manager.log"));
}

Command controller_manager(const std::string& kubeconfig, const std::string& controllers) {
  return go_program({"kube-controller-manager", "--kubeconfig=" + kubeconfig, "--controllers=" + controllers,
                     "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500",
                     "--kube-api-burst=1000"});
}

}  // namespace rayferry::fleet
