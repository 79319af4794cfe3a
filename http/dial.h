#pragma once

#include <functional>
#include <string>

#include "http/reactor.h"
#include "http/socket.h"
#include "http/tls.h"

namespace rayferry::http {

// Opens a socket on which requests can be written to the server: looks the name up, connects, passes the
// proxy and shakes hands. `tls` is null for plain HTTP. `connection` must outlive the handle, and `done` must
// give the socket an owner.
Handle dial(Reactor& reactor, const kubeconfig::Connection& connection, TlsContext tls,
            std::function<void(Result<Socket>)> done);

// Those of `addresses` that may be dialled for `connection`.
Result<Addresses> permitted(const kubeconfig::Connection& connection, Addresses addresses);

}  // namespace rayferry::http
