#pragma once

#include <openssl/types.h>

#include <memory>

#include "base/chrono.h"

namespace rayferry::net {

using TlsContext = std::shared_ptr<SSL_CTX>;
using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

// A KeyPair holds a certificate, perhaps followed by its chain, and its key. Both are in PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
  friend bool operator==(const KeyPair&, const KeyPair&) = default;
};

// If `ca_bundle` is empty, the system's roots are trusted. `identity` may be empty.
Result<TlsContext> client_context(const std::string& ca_bundle, bool verify, const KeyPair& identity);
// The server asks for a client certificate, but leaves its verification to verified_name.
Result<TlsContext> server_context(const KeyPair& identity);

// The server must prove that it is `name`, a DNS name or an IP address.
Result<TlsSession> client_session(const TlsContext& context, const std::string& name);
// Lets the server choose between HTTP/2 and HTTP/1.1 during the handshake.
void offer_http2(SSL& session);
bool has_chosen_http2(const SSL& session);

// Returns the common name in the client's certificate, or an empty string unless `ca_bundle` vouches for it.
std::string verified_name(const SSL& session, const std::string& ca_bundle);
// Returns why the last operation on `session` failed.
std::string tls_failure(const SSL& session);

// Returns when the first certificate in `pem` expires. The result is empty if there is no certificate, or if
// the time is beyond the range of WallTime.
std::optional<WallTime> certificate_expiry(const std::string& pem);

}  // namespace rayferry::net
