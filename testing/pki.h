#pragma once

#include <string>
#include <vector>

// Throwaway certificates for tests. Every function throws std::runtime_error if OpenSSL refuses.
namespace rayferry::pki {

// Both in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

Identity make_authority(const std::string& name);
// Good for a client and for a server. Kubernetes reads `common_name` as the user; `hosts` are DNS names or
// IP addresses.
Identity issue(const Identity& authority, const std::string& common_name,
               const std::vector<std::string>& groups, const std::vector<std::string>& hosts);

}  // namespace rayferry::pki
