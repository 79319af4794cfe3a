#include "kubeconfig/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "kubeconfig/address.h"
#include "kubeconfig/document.h"
#include "kubeconfig/resolve.h"

namespace rayferry::kubeconfig {
namespace {

namespace fs = std::filesystem;

constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";

// Symbolic links stay unresolved, because a mounted Secret is updated by swapping one, and its old target
// goes away.
std::string folder_of(const Host& host, const std::string& path) {
  const std::string absolute = path.starts_with('/') ? path : host.real_path(".") + '/' + path;
  return absolute.substr(0, absolute.rfind('/'));
}

Result<Selection> select_from_files(const Host& host, const std::vector<std::string>& paths,
                                    const std::string& context) {
  Document document;
  for (const std::string& path : paths) {
    const auto text = host.read_file(path);
    if (!text) return Error{text.error()};
    if (auto added = document.add(*text, printable(path), folder_of(host, path)); !added)
      return Error{added.error()};
  }
  return document.select(context);
}

// Describes the pod's service account as if it were a kubeconfig.
Selection in_cluster(const Host& host) {
  const auto port = static_cast<int>(parse_integer(host.getenv("KUBERNETES_SERVICE_PORT")).value_or(443));
  Json fields;
  fields.set("server", join_host_port(host.getenv("KUBERNETES_SERVICE_HOST"), port))
      .set("certificate-authority", "ca.crt")
      .set("tokenFile", "token");
  if (const auto name = host.read_file(fmt::format("{}/namespace", kServiceAccount))) {
    fields.set("namespace", trim(*name));
  }
  const Section all{fields, fmt::format("the service account in {}", kServiceAccount), kServiceAccount};
  return {all, all, all};
}

Result<Selection> find(const Host& host, const std::string& file, const std::string& context) {
  if (!file.empty()) return select_from_files(host, {file}, context);
  if (const std::string list = host.getenv("KUBECONFIG"); !list.empty()) {
    std::vector<std::string> paths;
    for (const std::string& path : split(list, ':')) {
      if (std::ranges::count(paths, path) == 0 && host.exists(path)) paths.push_back(path);
    }
    if (paths.empty()) return Error{"none of the files in KUBECONFIG exists: " + printable(list)};
    return select_from_files(host, paths, context);
  }
  const bool in_pod = context.empty() && !host.getenv("KUBERNETES_SERVICE_HOST").empty();
  if (in_pod && host.exists(fmt::format("{}/token", kServiceAccount))) return in_cluster(host);
  const std::string usual = host.getenv("HOME") + "/.kube/config";
  if (host.exists(usual)) return select_from_files(host, {usual}, context);
  return Error{fmt::format("there is no kubeconfig: {} does not exist{}; pass --kubeconfig or set KUBECONFIG",
                           printable(usual), in_pod ? " and this pod has no service account token" : "")};
}

void refuse(const Section& section, std::string_view field, std::string_view what) {
  section.fail(field, fmt::format("is not allowed: a worker's kubeconfig may not {}", what));
}

void forbid(const Section& section, std::string_view field, std::string_view what) {
  if (section.has(field)) refuse(section, field, what);
}

void forbid_files_and_programs(const Document& document, const Section& chosen_user) {
  for (const auto& [name, cluster] : document.clusters()) {
    forbid(cluster, "certificate-authority", "name a file, so use certificate-authority-data");
  }
  for (const auto& [name, user] : document.users()) {
    forbid(user, "client-certificate", "name a file, so use client-certificate-data");
    forbid(user, "client-key", "name a file, so use client-key-data");
    forbid(user, "tokenFile", "name a file, so use token");
  }
  forbid(chosen_user, "exec", "run a plugin, unless it is a file under --trusted-kubeconfig-dir");
}

// A URL that does not parse is left for resolve to report.
void forbid_unsafe_transport(const Document& document, const Selection& chosen) {
  for (const auto& [name, cluster] : document.clusters()) {
    forbid(cluster, "insecure-skip-tls-verify", "turn off TLS verification");
  }
  forbid(chosen.user, "auth-provider", "use an auth provider");
  forbid(chosen.user, "username", "use basic auth");
  forbid(chosen.user, "password", "use basic auth");
  if (const auto server = parse_server_url(chosen.cluster.fields["server"].str())) {
    if (server->scheme != "https") refuse(chosen.cluster, "server", "use plain HTTP");
    if (!server->user_info.empty()) refuse(chosen.cluster, "server", "put a user or password in the URL");
    if (is_link_local(server->host)) refuse(chosen.cluster, "server", "use a link-local address");
  }
  if (const auto proxy = parse_proxy_url(chosen.cluster.fields["proxy-url"].str());
      proxy && is_link_local(proxy->host)) {
    refuse(chosen.cluster, "proxy-url", "use a link-local address");
  }
}

// Only a trusted kubeconfig has a `folder`, and only such a one may name files and programs.
Vetted vet(const Host& host, std::string_view text, const std::string& source,
           const std::optional<std::string>& folder) {
  Document document;
  const auto chosen = document.add(text, printable(source), folder.value_or("")).and_then([&] {
    return document.select("");
  });
  if (!chosen) return {Error{chosen.error()}};
  if (!folder) forbid_files_and_programs(document, chosen->user);
  forbid_unsafe_transport(document, *chosen);
  // This check must come before resolve, which opens the files that the kubeconfig names.
  if (const Result<>& allowed = *chosen->cluster.status; !allowed) return {Error{allowed.error()}, true};
  auto connection = resolve(host, *chosen);
  if (connection) connection->refuse_link_local = true;
  return {std::move(connection)};
}

bool is_inside(std::string_view path, const std::string& folder) {
  return path.starts_with(folder.ends_with('/') ? folder : folder + '/');
}

std::string read_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// A path that cannot be examined counts as existing, so that reading it reports the cause.
bool path_exists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error) || error;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  // The first pass turns "missing/../link" into "link" without following it.
  const fs::path without_dots = fs::weakly_canonical(fs::absolute(path, error), error);
  return fs::weakly_canonical(without_dots, error).string();
}

bool is_stream(const std::string& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

}  // namespace

Host this_host() { return {read_variable, path_exists, read_file, real_path, is_stream}; }

Result<Connection> load(const Host& host, const std::string& file, const std::string& context) {
  return find(host, file, context).and_then([&](const Selection& chosen) { return resolve(host, chosen); });
}

Vetted load_untrusted(const Host& host, std::string_view text, const std::string& source) {
  return vet(host, text, source, std::nullopt);
}

Vetted load_profile(const Host& host, const Json& cluster, const Json& exec, const std::string& source) {
  Json known = Json::object();
  for (const char* field : {"server", "certificate-authority-data", "tls-server-name", "proxy-url",
                            "insecure-skip-tls-verify", "extensions"}) {
    if (cluster[field]) known.set(field, cluster[field]);
  }
  const auto only = [](const char* field, Json value) {
    return Json::array({Json().set("name", "profile").set(field, std::move(value))});
  };
  const Json document = Json::object(
      {{"clusters", only("cluster", known)},
       {"users", only("user", Json().set("exec", exec))},
       {"contexts", only("context", Json::object({{"cluster", "profile"}, {"user", "profile"}}))},
       {"current-context", "profile"}});
  // A relative path to the plugin starts at the root.
  return vet(host, document.dump(), source, "");
}

Vetted load_worker_file(const Host& host, const std::string& path, const std::string& trusted_dir) {
  const auto failure = [&](std::string_view cause) {
    return Vetted{Error{fmt::format("{}: {}", printable(path), cause)}};
  };
  std::string checked = path;
  std::optional<std::string> folder;
  if (!trusted_dir.empty()) {
    checked = host.real_path(path);
    const std::string trusted = host.real_path(trusted_dir);
    // Relative paths start at the file's folder, so that must be trusted too.
    folder = folder_of(host, path);
    if (trusted.empty() || !is_inside(checked, trusted) ||
        !is_inside(host.real_path(*folder + '/') + '/', trusted)) {
      return failure(fmt::format("the file is not read, because it is outside --trusted-kubeconfig-dir {}",
                                 printable(trusted_dir)));
    }
  }
  if (host.is_stream(checked)) return failure("this is not a regular file");
  const auto text = host.read_file(checked);
  if (!text) return {Error{text.error()}};
  return vet(host, *text, path, folder);
}

}  // namespace rayferry::kubeconfig
