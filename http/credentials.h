#pragma once

#include "http/plugin.h"
#include "net/tls.h"
#include "net/waiters.h"

namespace rayferry::http {

// Credentials are what one request needs in order to trust the server, and to be trusted by it.
struct Credentials {
  net::TlsContext tls;  // This is null for plain HTTP. It changes only when a certificate does.
  std::string authorization;
  friend bool operator==(const Credentials&, const Credentials&) = default;
};

// An Authenticator keeps a connection's credentials fresh, from its files and its exec plugin.
class Authenticator {
 public:
  using RunPlugin = std::function<Handle(std::function<void(Result<ExecCredential>)> done)>;

  // `connection` must outlive this object.
  Authenticator(Clock& clock, const kubeconfig::Connection& connection, RunPlugin run_plugin);

  // Reads the files. After a failure the last good credentials stay in use.
  Result<> load();
  // Rereads the files if that is due, and returns the credentials, or null if the plugin has to run first.
  const Credentials* current();
  // Runs the plugin, or joins a run that is under way.
  Handle refresh(std::function<void(const Result<Credentials>&)> done);
  // Reports that the server has refused `credentials`. Returns true if other ones are worth a try.
  bool reject(const Credentials& credentials);

 private:
  struct Sources {
    std::string ca_bundle;
    net::KeyPair identity;
    std::string token;
  };

  Result<Sources> read_sources() const;
  Result<Credentials> accept(Result<ExecCredential> exec_credential);

  Clock& clock_;
  const kubeconfig::Connection& connection_;
  RunPlugin run_plugin_;
  bool uses_plugin_;
  Sources sources_;
  Credentials credentials_;
  Instant loaded_at_;
  std::optional<ExecCredential> exec_credential_;
  std::optional<Handle> run_;
  net::Waiters<Result<Credentials>> waiters_;
};

}  // namespace rayferry::http
