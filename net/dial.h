#pragma once

#include "kubeconfig/connection.h"
#include "net/socket.h"

namespace rayferry::net {

enum class Protocols { kHttp1, kHttp1OrHttp2 };

// Opens a socket on which requests can be written to the server. It looks the name up, connects, passes
// through the proxy and performs the TLS handshake. `tls` is null for plain HTTP. `connection` must outlive
// the handle, and `done` must give the socket an owner.
Handle dial(Loop& loop, const kubeconfig::Connection& connection, TlsContext tls, Protocols protocols,
            std::function<void(Result<Socket>)> done);

// Returns the addresses that may be dialled for `connection`, or an error if there are none.
Result<Addresses> permitted(const kubeconfig::Connection& connection, Addresses addresses);

}  // namespace rayferry::net
