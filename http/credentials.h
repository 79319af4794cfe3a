#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "http/plugin.h"
#include "http/tls.h"
#include "http/waiters.h"

namespace rayferry::http {

// What one request needs in order to trust the server, and to be trusted by it.
struct Proof {
  TlsContext tls;  // Null for plain HTTP. It changes only when a certificate does.
  std::string authorization;
  friend bool operator==(const Proof&, const Proof&) = default;
};

// Keeps a connection's proof fresh, from its files and its plugin.
class Credentials {
 public:
  using RunPlugin = std::function<Handle(std::function<void(Result<Grant>)> done)>;

  // `connection` must outlive this object.
  Credentials(Clock& clock, const kubeconfig::Connection& connection, RunPlugin run_plugin);

  // Reads the files. After a failure the last good proof stays.
  std::optional<Error> load();
  // Null if the plugin has to run first.
  const Proof* current();
  // Runs the plugin, or joins the run under way.
  Handle refresh(std::function<void(const Result<Proof>&)> done);
  // The server has refused `proof`. True if another is worth a try.
  bool reject(const Proof& proof);

 private:
  struct Sources {
    std::string authority;
    KeyPair identity;
    std::string token;
  };

  Result<Sources> read_sources() const;
  Result<Proof> accept(Result<Grant> grant);

  Clock& clock_;
  const kubeconfig::Connection& connection_;
  RunPlugin run_plugin_;
  bool uses_plugin_;
  Sources sources_;
  Proof proof_;
  Instant loaded_at_;
  std::optional<Grant> grant_;
  std::optional<Handle> run_;
  Waiters<Result<Proof>> waiters_;
};

}  // namespace rayferry::http
