#include "http/credentials.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace rayferry::http {
namespace {

// A projected token is replaced while it still has at least two minutes to live.
constexpr Duration kRereadInterval = 50s;

// A file takes precedence over inline data. If the file cannot be read, its last good text is used, or else
// the data.
Result<std::string> read_source(const kubeconfig::DataOrFile& source, const std::string& last_good) {
  if (source.file.empty()) return source.data;
  auto text = read_file(source.file);
  if (text && trim(*text).empty()) text = Error{printable(source.file) + ": the file is empty"};
  const std::string& fallback = last_good.empty() ? source.data : last_good;
  if (text || fallback.empty()) return text;
  log::warn("keeping the last good credentials", {{"error", text.error()}});
  return fallback;
}

}  // namespace

Authenticator::Authenticator(Clock& clock, const kubeconfig::Connection& connection, RunPlugin run_plugin)
    : clock_(clock),
      connection_(connection),
      run_plugin_(std::move(run_plugin)),
      uses_plugin_(connection.exec && connection.server.scheme == "https" && connection.token.empty() &&
                   connection.client_certificate.empty() && connection.basic_auth.empty()) {}

Result<Authenticator::Sources> Authenticator::read_sources() const {
  const auto ca_bundle = read_source(connection_.certificate_authority, sources_.ca_bundle);
  if (!ca_bundle) return Error{"certificate-authority: " + ca_bundle.error()};
  if (exec_credential_) return Sources{*ca_bundle, exec_credential_->identity, exec_credential_->token};
  const auto certificate = read_source(connection_.client_certificate, sources_.identity.certificate);
  if (!certificate) return Error{"client-certificate: " + certificate.error()};
  const auto key = read_source(connection_.client_key, sources_.identity.key);
  if (!key) return Error{"client-key: " + key.error()};
  const auto token = read_source(connection_.token, sources_.token);
  if (!token) return Error{"tokenFile: " + token.error()};
  return Sources{*ca_bundle, {*certificate, *key}, std::string(trim(*token))};
}

Result<> Authenticator::load() {
  loaded_at_ = clock_.now();
  if (connection_.server.scheme != "https") return {};
  auto sources = read_sources();
  if (!sources) return Error{sources.error()};
  if (std::ranges::any_of(sources->token, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return Error{"the token holds a line break or another control character"};
  }
  if (!credentials_.tls || sources->ca_bundle != sources_.ca_bundle ||
      sources->identity != sources_.identity) {
    auto tls =
        net::client_context(sources->ca_bundle, !connection_.insecure_skip_tls_verify, sources->identity);
    if (!tls) return Error{tls.error()};
    credentials_.tls = std::move(*tls);
  }
  sources_ = std::move(*sources);
  if (!sources_.token.empty()) {
    credentials_.authorization = "Bearer " + sources_.token;
  } else {
    credentials_.authorization =
        connection_.basic_auth.empty() ? "" : "Basic " + to_base64(connection_.basic_auth);
  }
  return {};
}

const Credentials* Authenticator::current() {
  if (uses_plugin_ &&
      (!exec_credential_ || (exec_credential_->expiry && *exec_credential_->expiry <= clock_.wall())))
    return nullptr;
  if (clock_.now() - loaded_at_ >= kRereadInterval) {
    if (const auto loaded = load(); !loaded)
      log::warn("keeping the last good credentials", {{"error", loaded.error()}});
  }
  return &credentials_;
}

Handle Authenticator::refresh(std::function<void(const Result<Credentials>&)> done) {
  if (!run_) {
    run_ = run_plugin_([this](Result<ExecCredential> exec_credential) {
      const Handle finished = *std::exchange(run_, std::nullopt);
      waiters_.notify(accept(std::move(exec_credential)));
    });
  }
  return waiters_.add(std::move(done));
}

Result<Credentials> Authenticator::accept(Result<ExecCredential> exec_credential) {
  if (!exec_credential) return Error{exec_credential.error()};
  exec_credential_ = std::move(*exec_credential);
  const auto loaded = load();
  if (loaded) return credentials_;
  exec_credential_.reset();
  return Error{"the credential plugin's answer cannot be used: " + loaded.error()};
}

bool Authenticator::reject(const Credentials& credentials) {
  if (credentials != credentials_) return true;
  if (!uses_plugin_) return load() && credentials != credentials_;
  exec_credential_.reset();
  return true;
}

}  // namespace rayferry::http
