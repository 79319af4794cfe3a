#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace rayferry::kubeconfig {

struct Url {
  std::string scheme;
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;
  std::string path;       // Empty, or "/prefix" with no slash at the end.
  std::string user_info;  // "user:password", decoded; only ever set for a proxy.
  friend bool operator==(const Url&, const Url&) = default;
};

// A certificate, key or token: given in place, or kept in a file that must be read again now and then.
struct Material {
  std::string data;
  std::string file;
  bool empty() const { return data.empty() && file.empty(); }
  friend bool operator==(const Material&, const Material&) = default;
};

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  // Added to the inherited environment. Includes KUBERNETES_EXEC_INFO.
  std::vector<std::pair<std::string, std::string>> env;
  std::string install_hint;
  friend bool operator==(const ExecPlugin&, const ExecPlugin&) = default;
};

// All that is needed to reach one API server, already vetted.
struct Connection {
  Url server;
  std::string tls_server_name;
  Material certificate_authority;  // Empty: the system's roots.
  bool insecure_skip_tls_verify = false;
  // Set for a worker's kubeconfig: a name that resolves to a link-local address is not dialled.
  bool refuse_link_local = false;
  std::optional<Url> proxy;  // Already chosen from proxy-url, HTTPS_PROXY and NO_PROXY.

  Material client_certificate;
  Material client_key;
  Material token;
  std::string basic_auth;  // "user:password"
  std::optional<ExecPlugin> exec;
  std::vector<std::pair<std::string, std::string>> impersonation_headers;

  std::string default_namespace = "default";
  friend bool operator==(const Connection&, const Connection&) = default;
};

}  // namespace rayferry::kubeconfig
