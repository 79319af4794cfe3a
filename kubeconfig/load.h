#pragma once

#include <functional>
#include <string_view>

#include "base/json.h"
#include "base/result.h"
#include "kubeconfig/connection.h"

namespace rayferry::kubeconfig {

// A Host holds the parts of the machine that loading may consult, so that a test can replace or observe them.
struct Host {
  std::function<std::string(const std::string& name)> getenv;  // An unset variable reads as empty.
  std::function<bool(const std::string& path)> exists;
  std::function<Result<std::string>(const std::string& path)> read_file;
  // Returns the absolute path, with symbolic links and ".." resolved as far as the path exists.
  std::function<std::string(const std::string& path)> real_path;
  // Returns true for a pipe, socket or device, whose reading may never finish.
  std::function<bool(const std::string& path)> is_stream = [](const std::string&) { return false; };
};
Host this_host();

// Like kubectl, this tries `file`, then KUBECONFIG, then the pod's service account, and then ~/.kube/config.
// An empty `context` means the current one. An error names the file, the field and the cause.
Result<Connection> load(const Host& host, const std::string& file, const std::string& context);

// Vetted is the outcome of loading a worker's kubeconfig, whose author must not gain access to this process's
// files, programs or identity.
struct Vetted {
  Result<Connection> connection;
  bool insecure = false;  // This is true if the error is a setting that is valid but not allowed.
};
// This opens no file. `source` names the text in errors.
Vetted load_untrusted(const Host& host, std::string_view text, const std::string& source);
// `cluster` is the cluster of a ClusterProfile, of which only the address and the trust count. `exec` is the
// admin's.
Vetted load_profile(const Host& host, const Json& cluster, const Json& exec, const std::string& source);
// A file under `trusted_dir` may use paths and exec plugins, and a file outside it is not read at all. If
// `trusted_dir` is empty, the file is restricted like a kubeconfig from a Secret.
Vetted load_worker_file(const Host& host, const std::string& path, const std::string& trusted_dir);

}  // namespace rayferry::kubeconfig
