#pragma once

#include <string>
#include <vector>

// These functions make throwaway certificates for tests. They throw std::runtime_error if OpenSSL fails.
namespace rayferry::pki {

// Both parts are in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

Identity make_authority(const std::string& name);
// The certificate is valid for a client and for a server. Kubernetes reads `common_name` as the user. `hosts`
// are DNS names or IP addresses.
Identity issue(const Identity& authority, const std::string& common_name,
               const std::vector<std::string>& groups, const std::vector<std::string>& hosts);

}  // namespace rayferry::pki
