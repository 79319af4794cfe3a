#pragma once

#include "kubeconfig/document.h"
#include "kubeconfig/load.h"

namespace rayferry::kubeconfig {

// Returns the connection that a context describes, and checks that the files which it names can be read.
Result<Connection> resolve(const Host& host, const Selection& selection);
// Checks the description of an exec plugin, without running it.
Result<> check_plugin(const Section& exec);

}  // namespace rayferry::kubeconfig
