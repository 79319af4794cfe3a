#pragma once

#include <map>
#include <string>

#include "testing/memory/cluster.h"

namespace rayferry::memory {

// Returns the documents by which a cluster describes itself (/version, discovery and OpenAPI), by path.
std::map<std::string, std::string> catalogue(const Cluster& cluster);

}  // namespace rayferry::memory
