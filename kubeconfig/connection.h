#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace rayferry::kubeconfig {

struct Url {
  std::string scheme;
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;
  std::string path;       // The path is empty, or a prefix with no slash at its end.
  std::string user_info;  // Only a proxy keeps this decoded "user:password".
  friend bool operator==(const Url&, const Url&) = default;
};

// A certificate, key or token is given inline, or is kept in a file that is read again from time to time.
struct DataOrFile {
  std::string data;
  std::string file;
  bool empty() const { return data.empty() && file.empty(); }
  friend bool operator==(const DataOrFile&, const DataOrFile&) = default;
};

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  // These variables, which include KUBERNETES_EXEC_INFO, are added to the inherited environment.
  std::vector<std::pair<std::string, std::string>> env;
  std::string install_hint;
  friend bool operator==(const ExecPlugin&, const ExecPlugin&) = default;
};

// A Connection holds the validated settings that are needed to reach one API server.
struct Connection {
  Url server;
  std::string tls_server_name;
  DataOrFile certificate_authority;  // If this is empty, the system's roots are trusted.
  bool insecure_skip_tls_verify = false;
  // This is set for a worker's kubeconfig, so that a name which resolves to a link-local address is not
  // dialled.
  bool refuse_link_local = false;
  std::optional<Url> proxy;  // This is the outcome of proxy-url, HTTPS_PROXY and NO_PROXY.

  DataOrFile client_certificate;
  DataOrFile client_key;
  DataOrFile token;
  std::string basic_auth;  // This has the form "user:password".
  std::optional<ExecPlugin> exec;
  std::vector<std::pair<std::string, std::string>> impersonation_headers;

  std::string default_namespace = "default";
  friend bool operator==(const Connection&, const Connection&) = default;
};

}  // namespace rayferry::kubeconfig
