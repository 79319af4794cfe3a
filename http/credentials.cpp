#include "http/credentials.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/log.h"

namespace rayferry::http {
namespace {

// A projected token is replaced while it still has at least two minutes to live.
constexpr Duration kRereadInterval = 50s;

// A file beats data given in place. If it cannot be read, the last good text serves, or else that data.
Result<std::string> read_material(const kubeconfig::Material& material, const std::string& last_good) {
  if (material.file.empty()) return material.data;
  auto text = read_file(material.file);
  if (text && trim(*text).empty()) text = Error{printable(material.file) + ": the file is empty"};
  const std::string& fallback = last_good.empty() ? material.data : last_good;
  if (text || fallback.empty()) return text;
  log::warn("keeping the last good credentials", {{"error", text.error()}});
  return fallback;
}

}  // namespace

Credentials::Credentials(Clock& clock, const kubeconfig::Connection& connection, RunPlugin run_plugin)
    : clock_(clock),
      connection_(connection),
      run_plugin_(std::move(run_plugin)),
      uses_plugin_(connection.exec && connection.server.scheme == "https" && connection.token.empty() &&
                   connection.client_certificate.empty() && connection.basic_auth.empty()) {}

Result<Credentials::Sources> Credentials::read_sources() const {
  const auto authority = read_material(connection_.certificate_authority, sources_.authority);
  if (!authority) return Error{"certificate-authority: " + authority.error()};
  if (grant_) return Sources{*authority, grant_->identity, grant_->token};
  const auto certificate = read_material(connection_.client_certificate, sources_.identity.certificate);
  if (!certificate) return Error{"client-certificate: " + certificate.error()};
  const auto key = read_material(connection_.client_key, sources_.identity.key);
  if (!key) return Error{"client-key: " + key.error()};
  const auto token = read_material(connection_.token, sources_.token);
  if (!token) return Error{"tokenFile: " + token.error()};
  return Sources{*authority, {*certificate, *key}, std::string(trim(*token))};
}

std::optional<Error> Credentials::load() {
  loaded_at_ = clock_.now();
  if (connection_.server.scheme != "https") return std::nullopt;
  auto sources = read_sources();
  if (!sources) return Error{sources.error()};
  if (std::ranges::any_of(sources->token, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return Error{"the token holds a line break or another control character"};
  }
  if (!proof_.tls || sources->authority != sources_.authority || sources->identity != sources_.identity) {
    auto tls = client_context(sources->authority, !connection_.insecure_skip_tls_verify, sources->identity);
    if (!tls) return Error{tls.error()};
    proof_.tls = std::move(*tls);
  }
  sources_ = std::move(*sources);
  if (!sources_.token.empty()) {
    proof_.authorization = "Bearer " + sources_.token;
  } else {
    proof_.authorization = connection_.basic_auth.empty() ? "" : "Basic " + to_base64(connection_.basic_auth);
  }
  return std::nullopt;
}

const Proof* Credentials::current() {
  if (uses_plugin_ && (!grant_ || (grant_->expiry && *grant_->expiry <= clock_.wall()))) return nullptr;
  if (clock_.now() - loaded_at_ >= kRereadInterval) {
    if (const auto error = load())
      log::warn("keeping the last good credentials", {{"error", error->value()}});
  }
  return &proof_;
}

Handle Credentials::refresh(std::function<void(const Result<Proof>&)> done) {
  if (!run_) {
    run_ = run_plugin_([this](Result<Grant> grant) {
      const Handle finished = *std::exchange(run_, std::nullopt);
      waiters_.notify(accept(std::move(grant)));
    });
  }
  return waiters_.add(std::move(done));
}

Result<Proof> Credentials::accept(Result<Grant> grant) {
  if (!grant) return Error{grant.error()};
  grant_ = std::move(*grant);
  const auto error = load();
  if (!error) return proof_;
  grant_.reset();
  return Error{"the credential plugin's answer cannot be used: " + error->value()};
}

bool Credentials::reject(const Proof& proof) {
  if (proof != proof_) return true;
  if (!uses_plugin_) return !load() && proof != proof_;
  grant_.reset();
  return true;
}

}  // namespace rayferry::http
