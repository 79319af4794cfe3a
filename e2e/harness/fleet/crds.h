#pragma once

#include <string>
#include <vector>

#include "e2e/harness/fleet/cluster.h"

namespace rayferry::fleet {

// Only a configuration file can teach rayferry this job kind. It has no operator.
inline const kube::Resource kWidgets{"example.com", "v1", "Widget", "widgets"};

// This folder under CRD_DIR goes with KUBERAY_BIN.
inline constexpr const char* kKubeRayCrds = "kuberay-v1.7.0";

// Returns the folders of the current upstream releases if CRD_DIR is set, and otherwise none.
std::vector<std::string> default_crd_folders();

// Returns only Kueue's folder of those. KubeRay's CRDs are most of the time that a cluster takes to start.
std::vector<std::string> kueue_crd_folders();

// Installs the CRDs in `folders` (absolute, or under CRD_DIR), and small ones of our own for every API group
// that they do not cover. Leaves out the kinds in `without`. Returns the others, once all are served.
std::vector<kube::Resource> install_crds(const Cluster& cluster, const std::vector<std::string>& folders,
                                         const std::vector<kube::Resource>& without);

// An API server publishes the schema of a CRD some time after it serves it, and again so after a restart.
void await_schemas(const Cluster& cluster, const std::vector<kube::Resource>& resources);

}  // namespace rayferry::fleet
