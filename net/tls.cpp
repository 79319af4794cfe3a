#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <system_error>
#include <vector>

namespace rayferry::net {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string last_failure() {
  const int system_error = errno;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  if (reason != nullptr) return reason;
  return system_error == 0 ? "the connection was closed" : std::generic_category().message(system_error);
}

Owned<BIO> source(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

// Without this callback, OpenSSL would ask for a password on the terminal.
int no_password(char*, int, int, void*) { return -1; }

std::vector<Owned<X509>> read_certificates(const std::string& pem) {
  std::vector<Owned<X509>> certificates;
  const auto text = source(pem);
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, no_password, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  return certificates;
}

// Returns null if `pem` holds no certificate.
Owned<X509_STORE> read_roots(const std::string& pem) {
  const auto certificates = read_certificates(pem);
  if (certificates.empty()) return {nullptr, X509_STORE_free};
  Owned<X509_STORE> roots(X509_STORE_new(), X509_STORE_free);
  for (const auto& certificate : certificates) X509_STORE_add_cert(roots.get(), certificate.get());
  // As in Go, an intermediate CA may be the root of trust.
  X509_STORE_set_flags(roots.get(), X509_V_FLAG_PARTIAL_CHAIN);
  return roots;
}

// The system's roots take a megabyte and most kubeconfigs bring their own, so they are loaded once, on
// demand.
X509_STORE* system_roots() {
  static X509_STORE* const roots = [] {
    X509_STORE* store = X509_STORE_new();
    X509_STORE_set_default_paths(store);
    return store;
  }();
  return roots;
}

TlsContext new_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // An unexpected end of file is harmless, because HTTP's own framing reveals a message that was cut short.
  SSL_CTX_set_options(context.get(),
                      SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

Result<TlsContext> with_identity(TlsContext context, const KeyPair& identity) {
  const auto chain = read_certificates(identity.certificate);
  if (chain.empty()) return Error{"the certificate is not a PEM certificate"};
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(source(identity.key).get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!key) return Error{"the key is not an unencrypted PEM private key"};
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return Error{"the key does not belong to the certificate"};
  }
  ERR_clear_error();
  bool usable = SSL_CTX_use_cert_and_key(context.get(), chain[0].get(), key.get(), nullptr, 1) == 1;
  for (std::size_t i = 1; usable && i < chain.size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context.get(), chain[i].get()) == 1;
  }
  if (!usable) return Error{"the certificate cannot be used: " + last_failure()};
  return context;
}

}  // namespace

Result<TlsContext> client_context(const std::string& ca_bundle, bool verify, const KeyPair& identity) {
  TlsContext context = new_context(TLS_client_method());
  if (verify) {
    const auto roots = read_roots(ca_bundle);
    if (!roots && !ca_bundle.empty()) return Error{"certificate-authority holds no PEM certificate"};
    SSL_CTX_set1_cert_store(context.get(), roots ? roots.get() : system_roots());
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  }
  if (identity == KeyPair{}) return context;
  auto identified = with_identity(context, identity);
  if (!identified) return Error{"client-certificate: " + identified.error()};
  return identified;
}

Result<TlsContext> server_context(const KeyPair& identity) {
  TlsContext context = new_context(TLS_server_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 1; });
  return with_identity(context, identity);
}

Result<TlsSession> client_session(const TlsContext& context, const std::string& name) {
  TlsSession session(SSL_new(context.get()), SSL_free);
  SSL_set_connect_state(session.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), name.c_str()) == 1) return session;

  const std::string host = name.ends_with('.') ? name.substr(0, name.size() - 1) : name;
  SSL_set_hostflags(session.get(),
                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  // OpenSSL would let an empty name match any name, and a leading dot match any subdomain.
  if (host.empty() || host.starts_with('.') || host.find('\0') != std::string::npos ||
      SSL_set1_host(session.get(), host.c_str()) != 1 ||
      SSL_set_tlsext_host_name(session.get(), host.c_str()) != 1) {
    return Error{"the TLS server name is not a host name"};
  }
  return session;
}

void offer_http2(SSL& session) {
  // Each name follows its length.
  constexpr std::string_view kProtocols = "\x02h2\x08http/1.1";
  SSL_set_alpn_protos(&session, reinterpret_cast<const unsigned char*>(kProtocols.data()), kProtocols.size());
}

bool has_chosen_http2(const SSL& session) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(&session, &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

std::string verified_name(const SSL& session, const std::string& ca_bundle) {
  X509* certificate = SSL_get0_peer_certificate(&session);
  if (certificate == nullptr) return {};
  const auto roots = read_roots(ca_bundle);
  if (!roots) return {};
  const Owned<X509_STORE_CTX> check(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  if (X509_STORE_CTX_init(check.get(), roots.get(), certificate, SSL_get_peer_cert_chain(&session)) != 1 ||
      X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT) != 1 ||
      X509_verify_cert(check.get()) != 1) {
    return {};
  }
  std::array<char, 256> name{};
  const int size =
      X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
  return {name.data(), static_cast<std::size_t>(std::max(size, 0))};
}

std::optional<WallTime> certificate_expiry(const std::string& pem) {
  const auto certificates = read_certificates(pem);
  std::tm end{};
  if (certificates.empty() || ASN1_TIME_to_tm(X509_get0_notAfter(certificates.front().get()), &end) != 1)
    return {};
  const std::chrono::seconds since_epoch(timegm(&end));
  if (std::chrono::abs(since_epoch) >= std::chrono::floor<std::chrono::seconds>(Duration::max())) return {};
  return WallTime(since_epoch);
}

std::string tls_failure(const SSL& session) {
  const bool distrusted = ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  std::string failure = last_failure();
  if (distrusted)
    failure += std::string(": ") + X509_verify_cert_error_string(SSL_get_verify_result(&session));
  return failure;
}

}  // namespace rayferry::net
