#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "kubeconfig/connection.h"

namespace rayferry::kubeconfig {

// The parts of the machine that loading may consult, so that a test can replace or watch them.
struct Host {
  std::function<std::string(const std::string& name)> getenv;  // Empty if unset.
  std::function<bool(const std::string& path)> exists;
  std::function<Result<std::string>(const std::string& path)> read_file;
  // Absolute, with symbolic links and ".." resolved as far as the path exists.
  std::function<std::string(const std::string& path)> real_path;
  // A pipe, socket or device, which may never finish being read.
  std::function<bool(const std::string& path)> is_stream = [](const std::string&) { return false; };
};
Host this_host();

// As kubectl does: `file` if given, else KUBECONFIG, else in-cluster, else ~/.kube/config.
// An empty `context` means the current one. An error names the file, the field and the cause.
Result<Connection> load(const Host& host, const std::string& file, const std::string& context);

// A worker's kubeconfig, whose author must not gain this process's files, programs or identity.
struct Vetted {
  Result<Connection> connection;
  bool insecure = false;  // It was refused for a setting that is not allowed, rather than for a mistake.
};
// Opens no file. `source` names the text in errors.
Vetted load_untrusted(const Host& host, std::string_view text, const std::string& source);
// A file under `trusted_dir` may use paths and exec plugins; any other is read like a Secret's. When
// `trusted_dir` is set, a file outside it is not read at all.
Vetted load_worker_file(const Host& host, const std::string& path, const std::string& trusted_dir);

}  // namespace rayferry::kubeconfig
