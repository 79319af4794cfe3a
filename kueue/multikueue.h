#pragma once

#include <string>
#include <vector>

#include "kube/meta/object.h"
#include "kueue/names.h"
#include "kueue/view.h"

// The objects that lead from a queue to its workers: an AdmissionCheck names a MultiKueueConfig, which lists
// MultiKueueClusters.
namespace rayferry::kueue {

class AdmissionCheck : public View {
 public:
  using View::View;

  const std::string& controller_name() const { return spec()["controllerName"].str(); }
  bool names_config() const { return spec()["parameters"]["kind"].str() == kMultiKueueConfigs.kind; }
  const std::string& config_name() const { return spec()["parameters"]["name"].str(); }

  // These four read the Active condition, which the check's controller writes.
  bool is_served() const { return bool(active()); }
  bool is_active() const { return active()["status"] == "True"; }
  bool can_use_all_clusters() const { return active()["reason"] == "Active"; }
  const std::string& message() const { return active()["message"].str(); }

 private:
  const Json& active() const { return kube::condition(*this, "Active"); }
};

class MultiKueueConfig : public View {
 public:
  using View::View;

  std::vector<std::string> clusters() const { return strings_in(spec()["clusters"]); }
  bool has_automated_quota() const { return spec()["quotaManagement"].str() == "Automated"; }
  MultiKueueConfig with_clusters(const std::vector<std::string>& names) const;
};

class MultiKueueCluster : public View {
 public:
  using View::View;

  // This names a ClusterProfile in Kueue's namespace. It is empty if the cluster has a kubeconfig instead.
  const std::string& profile_name() const {
    return spec()["clusterSource"]["clusterProfileRef"]["name"].str();
  }
  bool has_kubeconfig_file() const { return kubeconfig()["locationType"].str() == "Path"; }
  bool has_kubeconfig_secret() const { return kubeconfig()["locationType"].str() == "Secret"; }
  // This is the path of the file, or else the name of a Secret in Kueue's namespace.
  const std::string& kubeconfig_location() const { return kubeconfig()["location"].str(); }
  static MultiKueueCluster of_secret(const std::string& name);

 private:
  const Json& kubeconfig() const { return spec()["clusterSource"]["kubeConfig"]; }
};

// The workers that an AdmissionCheck cannot use. MultiKueue lists them in the message of its Active
// condition.
struct UnusableClusters {
  std::vector<std::string> missing;
  std::vector<std::string> inactive;

  std::string message() const;
  static UnusableClusters parse(std::string_view message);
};

// Returns the kubeconfig in a worker's Secret, or nothing if there is none.
std::string kubeconfig_in(const Json& secret);

// Makes Kueue the owner of the status fields of a Workload that `field_manager` has written. Kueue clears
// them by leaving them out of a server-side apply, which works only if nobody else owns them.
Json with_fields_owned_by_kueue(Json workload, const std::string& field_manager);

}  // namespace rayferry::kueue
