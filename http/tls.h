#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "base/result.h"

namespace rayferry::http {

using TlsContext = std::shared_ptr<SSL_CTX>;
using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

// A certificate, perhaps followed by its chain, and its key; in PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
  friend bool operator==(const KeyPair&, const KeyPair&) = default;
};

// With no `authority`, the system's roots are trusted. `identity` may be empty.
Result<TlsContext> client_context(const std::string& authority, bool verify, const KeyPair& identity);
// Asks for a client certificate, but leaves judging it to verified_name.
Result<TlsContext> server_context(const KeyPair& identity);

// The server must prove that it is `name`, a DNS name or an IP address.
Result<TlsSession> client_session(const TlsContext& context, const std::string& name);
TlsSession server_session(const TlsContext& context);

// The common name of the client, if `authority` vouches for it; else empty.
std::string verified_name(const SSL& session, const std::string& authority);
// Why the last operation on `session` failed.
std::string tls_failure(const SSL& session);

}  // namespace rayferry::http
