#include "kubeconfig/resolve.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/base64.h"
#include "base/text.h"
#include "base/url.h"
#include "kubeconfig/address.h"

namespace rayferry::kubeconfig {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// The error leaves the path out, because a key or token that was pasted into the wrong field would be that
// path.
std::string content_of(const Host& host, const Section& section, std::string_view field) {
  const auto content = host.read_file(section.path(field));
  if (content) return *content;
  const std::string& error = content.error();
  section.fail(field,
               fmt::format("names a file that cannot be read: {}", trim(error.substr(error.rfind(':') + 1))));
  return "";
}

// Reads `field`, which is a path, or the field of the same name with "-data" appended.
DataOrFile data_or_file(const Host& host, const Section& section, const std::string& field) {
  const std::string data_field = field + "-data";
  const auto data = from_base64(section.text(data_field));
  if (!data) section.fail(data_field, "is not base64");
  DataOrFile result{.data = data.value_or(""), .file = section.path(field)};
  if (result.file.empty()) return result;
  if (!result.data.empty()) section.fail(field, "cannot be set together with " + data_field);
  content_of(host, section, field);
  return result;
}

std::string header_value(const Section& section, std::string_view field, std::string_view text) {
  text = trim(text);
  if (std::any_of(text.begin(), text.end(), [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    section.fail(field, "holds a line break or another control character");
  }
  return std::string(text);
}

// `name` is the field or the environment variable that `url` comes from.
Url url_or_fail(const Section& section, std::string_view name, const Result<Url>& url) {
  if (!url) section.fail(name, "is invalid: " + url.error());
  return url.value_or(Url{});
}

std::optional<Url> proxy_for(const Host& host, const Section& cluster, const Url& server) {
  if (const std::string text = cluster.text("proxy-url"); !text.empty()) {
    return url_or_fail(cluster, "proxy-url", parse_proxy_url(text));
  }
  const auto spelling = [&](const std::string& name) {
    return host.getenv(name).empty() ? lower(name) : name;
  };
  const std::string variable = spelling(server.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const std::string text = host.getenv(variable);
  if (text.empty() || bypasses_proxy(server, host.getenv(spelling("NO_PROXY")))) return {};
  return url_or_fail({.source = "the environment", .status = cluster.status}, variable,
                     parse_proxy_url(text));
}

Connection cluster_settings(const Host& host, const Section& cluster) {
  if (!cluster.has("server")) cluster.fail("server", "is not set");
  Connection connection{.server = url_or_fail(cluster, "server", parse_server_url(cluster.text("server"))),
                        .tls_server_name = cluster.text("tls-server-name")};
  if (!connection.tls_server_name.empty() && !is_host(connection.tls_server_name)) {
    cluster.fail("tls-server-name", "is neither a DNS name nor an IP address");
  }
  connection.certificate_authority = data_or_file(host, cluster, "certificate-authority");
  connection.insecure_skip_tls_verify = cluster.flag("insecure-skip-tls-verify");
  if (connection.insecure_skip_tls_verify && !connection.certificate_authority.empty()) {
    cluster.fail("insecure-skip-tls-verify", "cannot be set together with a certificate authority");
  }
  connection.proxy = proxy_for(host, cluster, connection.server);
  return connection;
}

// Returns what a plugin with provideClusterInfo is told about the cluster.
Json cluster_info(const Host& host, const Section& cluster) {
  Json info;
  for (const char* field : {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"}) {
    if (cluster.has(field)) info.set(field, cluster.fields[field]);
  }
  const DataOrFile ca_bundle = data_or_file(host, cluster, "certificate-authority");
  const std::string pem =
      ca_bundle.file.empty() ? ca_bundle.data : content_of(host, cluster, "certificate-authority");
  if (!pem.empty()) info.set("certificate-authority-data", to_base64(pem));
  const Json& config =
      cluster.fields["extensions"].find("name", "client.authentication.k8s.io/exec")["extension"];
  if (config) info.set("config", config);
  return info;
}

void check_protocol(const Section& exec) {
  const std::string version = exec.text("apiVersion");
  const std::string mode = exec.text("interactiveMode");
  const bool beta = version == "client.authentication.k8s.io/v1beta1";
  if (!beta && version != "client.authentication.k8s.io/v1") {
    exec.fail("apiVersion",
              "must be client.authentication.k8s.io/v1 or client.authentication.k8s.io/v1beta1");
  }
  if (mode != "Never" && mode != "IfAvailable" && !(beta && mode.empty())) {
    exec.fail("interactiveMode", "must be Never or IfAvailable, since a plugin gets no terminal");
  }
}

ExecPlugin plugin(const Section& exec, const std::function<Json()>& describe_cluster) {
  check_protocol(exec);
  const std::string command = exec.text("command");
  if (command.empty()) exec.fail("command", "is not set");
  ExecPlugin result{.api_version = exec.text("apiVersion"),
                    .command = command.find('/') == std::string::npos ? command : exec.path("command"),
                    .args = exec.texts("args"),
                    .install_hint = exec.text("installHint")};
  for (const Section& variable : exec.sections("env")) {
    const std::string name = variable.text("name");
    if (name.empty() || name.find('=') != std::string::npos)
      variable.fail("name", "is not a valid name for a variable");
    result.env.emplace_back(name, variable.text("value"));
  }
  Json info;
  info.set("apiVersion", result.api_version)
      .set("kind", "ExecCredential")
      .set({"spec", "interactive"}, false);
  if (exec.flag("provideClusterInfo")) info.set({"spec", "cluster"}, describe_cluster());
  result.env.emplace_back("KUBERNETES_EXEC_INFO", info.dump());
  return result;
}

DataOrFile token(const Host& host, const Section& user) {
  if (!user.has("tokenFile")) return {.data = header_value(user, "token", user.text("token"))};
  content_of(host, user, "tokenFile");
  return {.file = user.path("tokenFile")};
}

void add_credentials(Connection& connection, const Host& host, const Selection& selection) {
  const Section& user = selection.user;
  if (user.has("auth-provider")) user.fail("auth-provider", "is not supported, so use an exec plugin");
  connection.client_certificate = data_or_file(host, user, "client-certificate");
  if (!connection.client_certificate.empty()) {
    connection.client_key = data_or_file(host, user, "client-key");
    if (connection.client_key.empty()) user.fail("client-key-data", "is needed with a client certificate");
  }
  connection.token = token(host, user);
  if (user.has("username") || user.has("password")) {
    if (!connection.token.empty()) user.fail("username", "cannot be set together with a token");
    connection.basic_auth = user.text("username") + ':' + user.text("password");
  }
  if (!connection.token.empty() || !connection.basic_auth.empty() || !connection.client_certificate.empty())
    return;
  if (user.has("exec")) {
    connection.exec = plugin(user.section("exec"), [&] { return cluster_info(host, selection.cluster); });
  } else {
    connection.basic_auth = connection.server.user_info;
  }
}

Pairs impersonation_headers(const Section& user) {
  Pairs headers;
  const auto add = [&](std::string name, std::string_view field, std::string_view value) {
    headers.emplace_back(std::move(name), header_value(user, field, value));
  };
  if (user.has("as")) add("Impersonate-User", "as", user.text("as"));
  if (user.has("as-uid")) add("Impersonate-Uid", "as-uid", user.text("as-uid"));
  for (const std::string& group : user.texts("as-groups")) add("Impersonate-Group", "as-groups", group);
  const Section extra = user.section("as-user-extra");
  for (const auto& [key, values] : extra.fields.members()) {
    if (printable(key) != key) user.fail("as-user-extra", "has a key that holds a control character");
    for (const std::string& value : extra.texts(key)) {
      add("Impersonate-Extra-" + percent_encode(key), "as-user-extra", value);
    }
  }
  if (!headers.empty() && trim(user.text("as")).empty()) user.fail("as", "must name the user to impersonate");
  return headers;
}

}  // namespace

Result<> check_plugin(const Section& exec) {
  plugin(exec, [] { return Json(); });
  return *exec.status;
}

Result<Connection> resolve(const Host& host, const Selection& selection) {
  Connection connection = cluster_settings(host, selection.cluster);
  // As with kubectl, credentials never travel in the clear.
  if (connection.server.scheme == "https") add_credentials(connection, host, selection);
  connection.server.user_info.clear();
  connection.impersonation_headers = impersonation_headers(selection.user);
  if (selection.context.has("namespace")) connection.default_namespace = selection.context.text("namespace");
  return selection.cluster.status->map([&] { return connection; });
}

}  // namespace rayferry::kubeconfig
