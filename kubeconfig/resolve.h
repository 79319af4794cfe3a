#pragma once

#include "kubeconfig/connection.h"
#include "kubeconfig/document.h"
#include "kubeconfig/load.h"

namespace rayferry::kubeconfig {

// The connection that a context describes. Checks that the files it names can be read. Throws Mistake.
Connection resolve(const Host& host, const Selection& selection);

}  // namespace rayferry::kubeconfig
