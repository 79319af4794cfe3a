#include "kubeconfig/load.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "kubeconfig/address.h"
#include "kubeconfig/document.h"
#include "kubeconfig/resolve.h"

namespace rayferry::kubeconfig {
namespace {

constexpr const char* kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";

// Links stay unresolved: a mounted Secret changes by swapping one, and its old target goes away.
std::string folder_of(const Host& host, const std::string& path) {
  const std::string absolute = path.starts_with('/') ? path : host.real_path(".") + '/' + path;
  return absolute.substr(0, absolute.rfind('/'));
}

std::string must_read(const Host& host, const std::string& path) {
  auto text = host.read_file(path);
  if (!text) throw Mistake(text.error());
  return std::move(*text);
}

Document read_files(const Host& host, const std::vector<std::string>& paths) {
  Document document;
  for (const std::string& path : paths)
    document.add(must_read(host, path), printable(path), folder_of(host, path));
  return document;
}

std::vector<std::string> existing_files(const Host& host, const std::string& list) {
  std::vector<std::string> paths;
  std::set<std::string> seen;
  for (const std::string& path : split(list, ':')) {
    if (seen.insert(path).second && host.exists(path)) paths.push_back(path);
  }
  if (paths.empty()) throw Mistake("KUBECONFIG: none of its files exists: " + printable(list));
  return paths;
}

// A pod's service account, written as the kubeconfig that it stands for.
Selection in_cluster(const Host& host) {
  std::string address = host.getenv("KUBERNETES_SERVICE_HOST");
  if (address.find(':') != std::string::npos) address = '[' + address + ']';
  Json fields;
  fields.set("server", fmt::format("https://{}:{}", address, host.getenv("KUBERNETES_SERVICE_PORT")))
      .set("certificate-authority", "ca.crt")
      .set("tokenFile", "token");
  if (const auto name = host.read_file(fmt::format("{}/namespace", kServiceAccount))) {
    fields.set("namespace", trim(*name));
  }
  const Section all{fields, fmt::format("the service account in {}", kServiceAccount), kServiceAccount};
  return {all, all, all};
}

Selection find(const Host& host, const std::string& file, const std::string& context) {
  if (!file.empty()) return read_files(host, {file}).select(context);
  if (const std::string list = host.getenv("KUBECONFIG"); !list.empty()) {
    return read_files(host, existing_files(host, list)).select(context);
  }
  const bool in_pod = context.empty() && !host.getenv("KUBERNETES_SERVICE_HOST").empty();
  if (in_pod && host.exists(fmt::format("{}/token", kServiceAccount))) return in_cluster(host);
  const std::string usual = host.getenv("HOME") + "/.kube/config";
  if (host.exists(usual)) return read_files(host, {usual}).select(context);
  throw Mistake(fmt::format("no kubeconfig: {} does not exist{}; pass --kubeconfig or set KUBECONFIG",
                            printable(usual), in_pod ? " and this pod has no service account token" : ""));
}

[[noreturn]] void refuse(const Section& section, std::string_view field, std::string_view what) {
  throw NotAllowed(section.describe(field, fmt::format("a worker's kubeconfig may not {}", what)));
}

void forbid(const Section& section, std::string_view field, std::string_view what) {
  if (section.has(field)) refuse(section, field, what);
}

void forbid_files_and_programs(const Document& document, const Section& chosen_user) {
  for (const auto& [name, cluster] : document.clusters()) {
    forbid(cluster, "certificate-authority", "name a file: use certificate-authority-data");
  }
  for (const auto& [name, user] : document.users()) {
    forbid(user, "client-certificate", "name a file: use client-certificate-data");
    forbid(user, "client-key", "name a file: use client-key-data");
    forbid(user, "tokenFile", "name a file: use token");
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
  if (const auto server = parse_server_url(chosen.cluster.text("server"))) {
    if (server->scheme != "https") refuse(chosen.cluster, "server", "use plain HTTP");
    if (!server->user_info.empty()) refuse(chosen.cluster, "server", "put a user or password in the URL");
    if (is_link_local(server->host)) refuse(chosen.cluster, "server", "use a link-local address");
  }
  if (const auto proxy = parse_proxy_url(chosen.cluster.text("proxy-url"));
      proxy && is_link_local(proxy->host)) {
    refuse(chosen.cluster, "proxy-url", "use a link-local address");
  }
}

// Only a trusted text has a `folder`.
Vetted vet(const Host& host, std::string_view text, const std::string& source,
           const std::optional<std::string>& folder) {
  try {
    Document document;
    document.add(text, printable(source), folder.value_or(""));
    const Selection chosen = document.select("");
    if (!folder) forbid_files_and_programs(document, chosen.user);
    forbid_unsafe_transport(document, chosen);
    Connection connection = resolve(host, chosen);
    connection.refuse_link_local = true;
    return {std::move(connection)};
  } catch (const NotAllowed& refusal) {
    return {Error{refusal.what()}, true};
  } catch (const Mistake& mistake) {
    return {Error{mistake.what()}};
  }
}

bool is_inside(std::string_view path, const std::string& folder) {
  return path.starts_with(folder.ends_with('/') ? folder : folder + '/');
}

}  // namespace

Host this_host() {
  namespace fs = std::filesystem;
  return {
      .getenv =
          [](const std::string& name) {
            const char* value = std::getenv(name.c_str());
            return std::string(value == nullptr ? "" : value);
          },
      // What cannot be looked at counts as there, so that reading it reports the cause.
      .exists =
          [](const std::string& path) {
            std::error_code error;
            return fs::exists(path, error) || error;
          },
      .read_file = read_file,
      .real_path =
          [](const std::string& path) {
            std::error_code error;
            // The first pass turns "missing/../link" into "link" without following it.
            const fs::path without_dots = fs::weakly_canonical(fs::absolute(path, error), error);
            return fs::weakly_canonical(without_dots, error).string();
          },
      .is_stream =
          [](const std::string& path) {
            std::error_code error;
            return fs::is_other(path, error);
          },
  };
}

Result<Connection> load(const Host& host, const std::string& file, const std::string& context) {
  try {
    return resolve(host, find(host, file, context));
  } catch (const Mistake& mistake) {
    return Error{mistake.what()};
  }
}

Vetted load_untrusted(const Host& host, std::string_view text, const std::string& source) {
  return vet(host, text, source, std::nullopt);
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
      return failure(
          fmt::format("not read, since it is outside --trusted-kubeconfig-dir {}", printable(trusted_dir)));
    }
  }
  if (host.is_stream(checked)) return failure("not a regular file");
  const auto text = host.read_file(checked);
  if (!text) return {Error{text.error()}};
  return vet(host, *text, path, folder);
}

}  // namespace rayferry::kubeconfig
