#pragma once

#include <map>
#include <string>

#include "testing/memory/cluster.h"

namespace rayferry::memory {

// The documents by which a cluster describes itself, by path: /version, discovery and OpenAPI.
std::map<std::string, std::string> catalogue(const Cluster& cluster);

}  // namespace rayferry::memory
