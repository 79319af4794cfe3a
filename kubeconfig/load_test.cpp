#include "kubeconfig/load.h"

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/text.h"
#include "base/yaml.h"
#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry::kubeconfig {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kServer = "server: 'https://api.example'";
constexpr const char* kPlugin = "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: login}";

std::string config(std::string_view cluster = kServer, std::string_view user = "token: s3cret") {
  return fmt::format(
      "current-context: x\n"
      "contexts:\n- {{name: x, context: {{cluster: c, user: u}}}}\n"
      "clusters:\n- {{name: c, cluster: {{{}}}}}\n"
      "users:\n- {{name: u, user: {{{}}}}}\n",
      cluster, user);
}

std::string with_server(std::string_view url) { return config(fmt::format("server: '{}'", url)); }
std::string with_cluster(std::string_view fields) { return config(fmt::format("{}, {}", kServer, fields)); }
std::string with_user(std::string_view fields) { return config(kServer, fields); }

Connection good(const Result<Connection>& result) {
  REQUIRE_MESSAGE(result, error_of(result));
  return *result;
}

struct Machine {
  std::map<std::string, std::string> env;
  std::map<std::string, std::string> files;
  int reads = 0;
  Host host{
      .getenv = [this](const std::string& name) { return env[name]; },
      .exists = [this](const std::string& path) { return files.contains(path); },
      .read_file = [this](const std::string& path) -> Result<std::string> {
        ++reads;
        if (files.contains(path)) return files[path];
        return Error{path + ": No such file or directory"};
      },
      .real_path = [](const std::string& path) { return path == "." ? "/cwd" : path; },
  };

  Result<Connection> read(const std::string& text, const std::string& context = "") {
    files["/k/config"] = text;
    return load(host, "/k/config", context);
  }
};

TEST_CASE_FIXTURE(Machine, "the flag comes first, then KUBECONFIG, the pod, and the home folder") {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount";
  env["HOME"] = "/home";
  CHECK(error_of(load(host, "", "")) ==
        "there is no kubeconfig: /home/.kube/config does not exist; pass --kubeconfig or set KUBECONFIG");
  files = {{"/home/.kube/config", with_server("home")},
           {"/listed", with_server("listed")},
           {"/flag", with_server("flag")},
           {account + "/token", "t"},
           {account + "/ca.crt", "ca"},
           {account + "/namespace", "team\n"}};
  CHECK(good(load(host, "", "")).server.host == "home");
  env["KUBERNETES_SERVICE_HOST"] = "fd00::1";
  env["KUBERNETES_SERVICE_PORT"] = "6443";
  CHECK(good(load(host, "", "")) == Connection{.server = {"https", "fd00::1", 6443},
                                               .certificate_authority = {.file = account + "/ca.crt"},
                                               .token = {.file = account + "/token"},
                                               .default_namespace = "team"});
  env["KUBECONFIG"] = "/gone";
  CHECK(error_of(load(host, "", "")) == "none of the files in KUBECONFIG exists: /gone");
  env["KUBECONFIG"] = "/listed";
  CHECK(good(load(host, "", "")).server.host == "listed");
  CHECK(good(load(host, "/flag", "")).server.host == "flag");
  CHECK(error_of(load(host, "/gone", "")) == "/gone: No such file or directory");
}

TEST_CASE_FIXTURE(Machine, "in a list the first file wins a whole entry, and paths start at their own file") {
  env["KUBECONFIG"] = ":/gone:a/config:/b/config:a/config";
  files = {
      {"a/config", "current-context: other\nusers: [{name: u, user: {tokenFile: ./token}}]\nclusters: null"},
      {"/b/config", "contexts: [{name: other, context: {cluster: c, user: u, namespace: team}}]"},
      {"/c/config", config("server: c, certificate-authority: ca", "as: nobody")},
      {"/cwd/a/token", "t"},
      {"/c/ca", "ca"}};
  env["KUBECONFIG"] += ":/c/config";
  CHECK(good(load(host, "", "")) == Connection{.server = {"https", "c", 443},
                                               .certificate_authority = {.file = "/c/ca"},
                                               .token = {.file = "/cwd/a/token"},
                                               .default_namespace = "team"});
  CHECK(good(load(host, "", "x")).default_namespace == "default");
}

TEST_CASE_FIXTURE(Machine, "a server may have a prefix or an IPv6 address") {
  CHECK(good(read(with_server("HTTPS://GW/k8s/C1/"))).server == Url{"https", "gw", 443, "/k8s/C1"});
  CHECK(good(read(with_server("https://[fd00::1]"))).server == Url{"https", "fd00::1", 443});
  CHECK(good(read(with_server("https://gw:/k8s"))).server == Url{"https", "gw", 443, "/k8s"});
  CHECK(good(read(with_server("10.0.0.1:6443"))).server == Url{"https", "10.0.0.1", 6443});
  CHECK(good(read(with_server("https://10.0.0.1.nip.io:6443"))).server ==
        Url{"https", "10.0.0.1.nip.io", 6443});
  CHECK(good(read(with_cluster("proxy-url: 'me:p@ss@proxy'"))).proxy ==
        Url{"http", "proxy", 80, "", "me:p@ss"});
  for (const char* url :
       {"https://", "ftp://a", "a:0", "a:65536", "a:b", "[::1", "[::1]x", "fd00::1", "a b", "a..b"}) {
    CHECK_MESSAGE(!read(with_server(url)), std::string(url));
  }
}

TEST_CASE_FIXTURE(Machine, "credentials are taken as kubectl takes them") {
  files["/k/token"] = "t";
  const Connection both =
      good(read(with_user("token: ' t ', client-certificate-data: Y2 Vy dA==, client-key-data: a2V5")));
  CHECK(both.token.data == "t");
  CHECK(both.client_certificate.data == "cert");
  CHECK(both.client_key.data == "key");
  CHECK(good(read(with_user("token: t, tokenFile: token"))).token == DataOrFile{.file = "/k/token"});
  CHECK(good(read(with_user("username: a, password: b"))).basic_auth == "a:b");
  CHECK(!good(read(with_user(std::string("token: t, ") + kPlugin))).exec);
  CHECK(good(read(with_server("http://a:b@plain"))) == Connection{.server = {"http", "plain", 80}});
}

TEST_CASE_FIXTURE(Machine, "impersonation becomes headers") {
  CHECK(good(read(with_user("as: me, as-uid: '7', as-groups: [a, b], as-user-extra: {x.io/k: [v]}")))
            .impersonation_headers == Pairs{{"Impersonate-User", "me"},
                                            {"Impersonate-Uid", "7"},
                                            {"Impersonate-Group", "a"},
                                            {"Impersonate-Group", "b"},
                                            {"Impersonate-Extra-x.io%2Fk", "v"}});
}

TEST_CASE_FIXTURE(Machine, "a plugin gets its arguments, its environment and the cluster") {
  CHECK(good(read(with_user(kPlugin))).exec->command == "login");
  files["/k/ca"] = "ca";
  const auto exec =
      good(read(config(
               "server: s, certificate-authority: ca, extensions: "
               "[{name: client.authentication.k8s.io/exec, extension: {audience: z}}]",
               "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, "
               "command: bin/login, args: [-v], env: [{name: A, value: b}], provideClusterInfo: true}")))
          .exec;
  REQUIRE(exec);
  CHECK(exec->command == "/k/bin/login");
  CHECK(exec->args == std::vector<std::string>{"-v"});
  const Json info = R"({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "spec": {
      "interactive": false,
      "cluster": {"server": "s", "certificate-authority-data": "Y2E=", "config": {"audience": "z"}}}})"_json;
  CHECK(exec->env == Pairs{{"A", "b"}, {"KUBERNETES_EXEC_INFO", info.dump()}});
}

TEST_CASE_FIXTURE(Machine, "the environment's proxy applies except on loopback and under NO_PROXY") {
  env["https_proxy"] = "me:p%40ss@proxy:3128";
  env["NO_PROXY"] =
      "A.com, .b.com,*.c.com,d.com:8443,10.0.0.0/9,192.168.0.1,fd00::/8,[2001:db8::1]:443,2001:db8::2";
  CHECK(good(read(config())).proxy == Url{"http", "proxy", 3128, "", "me:p@ss"});
  for (const char* direct :
       {"localhost", "127.0.0.2", "[::1]", "a.com", "x.a.com", "x.b.com", "x.c.com", "d.com:8443",
        "10.127.0.1", "192.168.0.1:1", "[fd12::1]", "[2001:db8::1]", "[2001:db8:0::2]"}) {
    CHECK_MESSAGE(!good(read(with_server(direct))).proxy, std::string(direct));
  }
  for (const char* proxied : {"xa.com", "b.com", "d.com", "10.128.0.1", "[fe00::1]", "[2001:db8::1]:1"}) {
    CHECK_MESSAGE(good(read(with_server(proxied))).proxy, std::string(proxied));
  }
  env["HTTPS_PROXY"] = "ftp://me:s3cret@proxy";
  CHECK(error_of(read(config())) ==
        "the environment: HTTPS_PROXY is invalid: the scheme must be http, https or socks5");
  env["NO_PROXY"] = "*";
  CHECK(!good(read(config())).proxy);
  CHECK(good(read(with_cluster("proxy-url: 'socks5://own'"))).proxy == Url{"socks5", "own", 1080});
}

TEST_CASE_FIXTURE(Machine, "an error names the file, the field and the cause, and no secret") {
  const std::string cluster = R"(clusters["c"].cluster.)";
  const std::string user = R"(users["u"].user.)";
  const Pairs cases = {
      {"", "the kubeconfig is empty: it has no cluster and no context"},
      {"clusters: [{name: c}]", "the kubeconfig has no context"},
      {"s3cret", "a kubeconfig must be a mapping with clusters, users and contexts"},
      {"kind: Secret", "kind must be Config"},
      {"users: {a: b}", "users must be a list"},
      {"contexts: [{name: x}]", "current-context is not set"},
      {"contexts: [{name: x}]\ncurrent-context: z",
       R"(current-context is invalid: the context "z" does not exist (found: "x"))"},
      {config() + "- name: u", R"(users["u"].name is used twice)"},
      {config(""), cluster + "server is not set"},
      {with_server("https://me:s3cret/@a"),
       cluster + "server is invalid: the port must be a number up to 65535"},
      {with_cluster("certificate-authority: a, certificate-authority-data: Y2E="),
       cluster + "certificate-authority cannot be set together with certificate-authority-data"},
      {with_cluster("insecure-skip-tls-verify: true, certificate-authority-data: Y2E="),
       cluster + "insecure-skip-tls-verify cannot be set together with a certificate authority"},
      {with_user("token: 123"), user + "token must be text, so put it in quotes"},
      {with_user(R"(token: "s3cret\r\nX: y")"),
       user + "token holds a line break or another control character"},
      {with_user("tokenFile: s3cret"),
       user + "tokenFile names a file that cannot be read: No such file or directory"},
      {with_user("client-certificate-data: s3cret!"), user + "client-certificate-data is not base64"},
      {with_user("client-certificate-data: Y2E="),
       user + "client-key-data is needed with a client certificate"},
      {with_user("token: t, username: a"), user + "username cannot be set together with a token"},
      {with_user("as-groups: [a]"), user + "as must name the user to impersonate"},
      {with_user("exec: {apiVersion: client.authentication.k8s.io/v1, command: a}"),
       user + "exec.interactiveMode must be Never or IfAvailable, since a plugin gets no terminal"},
  };
  for (const auto& [text, error] : cases) CHECK(error_of(read(text)) == "/k/config: " + error);
  CHECK(error_of(read(config(), "z")) == R"(/k/config: the context "z" does not exist (found: "x"))");
}

TEST_CASE_FIXTURE(Machine, "a Secret is refused for each unsafe setting, before any file is read") {
  const Pairs cases = {
      {with_cluster("certificate-authority: /ca"), "certificate-authority"},
      {with_cluster("insecure-skip-tls-verify: true"), "insecure-skip-tls-verify"},
      {with_cluster("proxy-url: 'http://169.254.0.9'"), "proxy-url"},
      {with_user("tokenFile: /token"), "tokenFile"},
      {config() + "- {name: unused, user: {tokenFile: /token}}", "tokenFile"},
      {with_user("client-certificate: /cert"), "client-certificate"},
      {with_user("client-key: /key"), "client-key"},
      {with_user("<<: {tokenFile: /token}"), "tokenFile"},
      {with_user(std::string("token: t, ") + kPlugin), "exec"},
      {with_user("auth-provider: {name: oidc}"), "auth-provider"},
      {with_user("username: a"), "username"},
      {with_user("password: a"), "password"},
      {with_server("http://a"), "server"},
      {with_server("https://me:s3cret@a"), "server"},
      {with_server("169.254.0.9"), "server"},
      {with_server("0xA9FE0009"), "server"},
      {with_server("[::ffff:169.254.0.9]"), "server"},
      {with_server("[fe80::9%25eth0]"), "server"},
  };
  for (const auto& refused : cases) {
    const Vetted vetted = load_untrusted(host, refused.first, "Secret w");
    CAPTURE(refused.first);
    CHECK(vetted.insecure);
    CHECK(
        error_of(vetted.connection).find(refused.second + " is not allowed: a worker's kubeconfig may not") !=
        std::string::npos);
  }
  CHECK(reads == 0);
  CHECK(!load_untrusted(host, "{", "Secret w").insecure);
}

TEST_CASE_FIXTURE(Machine,
                  "a Secret may use a proxy, impersonation and loopback, and borrows no credentials") {
  env = {{"KUBECONFIG", "/own"}, {"KUBERNETES_SERVICE_HOST", "10.0.0.1"}};
  files["/own"] = config();
  CHECK(good(load_untrusted(host, config("server: 127.0.0.1, proxy-url: p", "as: me"), "s").connection) ==
        Connection{.server = {"https", "127.0.0.1", 443},
                   .refuse_link_local = true,
                   .proxy = Url{"http", "p", 80},
                   .impersonation_headers = {{"Impersonate-User", "me"}}});
  CHECK(!load_untrusted(host, "", "s").connection);
  CHECK(reads == 0);
}

TEST_CASE("only a file that really lies in the trusted folder may use paths and plugins") {
  namespace fs = std::filesystem;
  std::string root = fs::temp_directory_path() / "kubeconfig-XXXXXX";
  REQUIRE(mkdtemp(root.data()) != nullptr);
  const std::string trusted = root + "/ok";
  fs::create_directories(trusted + "/..data");
  fs::create_directories(root + "/ok2");
  std::ofstream(trusted + "/..data/config")
      << config("server: localhost, certificate-authority: ca", kPlugin);
  std::ofstream(trusted + "/ca") << "ca";
  std::ofstream(trusted + "/plain") << with_server("http://localhost");
  std::ofstream(root + "/ok2/config") << config();
  fs::create_symlink("..data/config", trusted + "/config");
  fs::create_symlink("../ok2/config", trusted + "/out");
  fs::create_symlink("../ok/config", root + "/ok2/in");
  REQUIRE(mkfifo((trusted + "/pipe").c_str(), 0600) == 0);
  const Host host = this_host();

  const Connection connection = good(load_worker_file(host, trusted + "/config", trusted + "/").connection);
  CHECK(connection.certificate_authority.file == trusted + "/ca");
  CHECK(connection.exec);
  CHECK(load_worker_file(host, trusted + "/config", "").insecure);
  CHECK(load_worker_file(host, trusted + "/plain", trusted).insecure);
  for (const char* outside : {"/ok2/config", "/ok/../ok2/config", "/ok/out", "/ok2/in", "/ok/gone/../out"}) {
    CHECK(error_of(load_worker_file(host, root + outside, trusted).connection) ==
          root + outside + ": the file is not read, because it is outside --trusted-kubeconfig-dir " +
              trusted);
  }
  CHECK(error_of(load_worker_file(host, trusted + "/pipe", "").connection).ends_with("not a regular file"));
  CHECK(error_of(load_worker_file(host, trusted + "/gone", trusted).connection)
            .ends_with("No such file or directory"));
  fs::remove_all(root);
}

TEST_CASE_FIXTURE(Machine, "property: a kubeconfig reads the same however it was saved") {
  const std::string original = with_cluster("certificate-authority-data: Y2E=");
  const Connection clean = good(read(original));
  const Json value = *parse_yaml(original);
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const std::string form = dice.pick({original, to_yaml(value), value.pretty()});
    const std::string line_end = dice.pick({"\n", "\r\n", "  \n\n", " # note\n"});
    std::string text = dice.pick({"", "\ufeff", "---\n", "\n# note\n"});
    for (const char letter : form) text += letter == '\n' ? line_end : std::string(1, letter);
    REQUIRE(good(read(text)) == clean);
  }
}

TEST_CASE_FIXTURE(Machine,
                  "property: a damaged Secret reads no file, and its error is one line without the token") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    std::string text = to_yaml(*parse_yaml(config()));
    const std::size_t place = dice.below(text.size());
    const std::size_t size = dice.below(4);
    text.replace(place, size,
                 dice.text(3, {"\n", " ", ": ", "\"", "[", "*", "&a ", "\x1b", "\n      tokenFile: /t\n"}));
    const std::string error = error_of(load_untrusted(host, text, "s").connection);
    CAPTURE(error);
    REQUIRE(printable(error) == error);
    REQUIRE(error.find("s3cret") == std::string::npos);
  }
  CHECK(reads == 0);
}

}  // namespace
}  // namespace rayferry::kubeconfig
