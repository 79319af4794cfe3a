#pragma once

#include <string>
#include <vector>

#include "e2e/harness/fleet/cluster.h"

// The ServiceAccounts that a controller under test uses. They have the rights that rayferry ships with and no
// others, so every scenario shows that those rights are enough.
namespace rayferry::scenarios {

// A ServiceAccount in Kueue's namespace.
struct Account {
  std::string name;
  std::string token;
};

// Makes an account with the rights that `rayferry join` grants on a worker.
Account make_worker_account(const fleet::Cluster& worker, bool with_secrets);
// Makes an account with the rights that the chart grants on the manager when it has these values.
Account make_manager_account(const fleet::Cluster& manager, const Json& chart_values);
// Returns the rules of one of the chart's roles for users.
Json rules_of_role(const std::string& name);

// Runs helm, away from the user's own files and clusters.
fleet::Outcome helm(std::vector<std::string> args, const std::string& kubeconfig = fleet::scratch("none"));

}  // namespace rayferry::scenarios
