#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kube/client/informer.h"

// Kubernetes finishes deleting no namespace while any APIService is unavailable. So the log API's is not the
// chart's: the controller makes it once it can answer, and deletes it when no replica is going to.
namespace rayferry::cli {

// Each object is null if there is none, and unset while that is unknown.
struct RegistrationFacts {
  std::optional<Json> api_service;
  std::optional<Json> home;  // The Namespace of the Deployment.
  std::optional<Json> deployment;
  std::optional<Json> role;  // The chart's ClusterRole for all this, which takes the APIService with it.
  int port = 0;
  std::string authority;  // In PEM; empty for the API server's own roots.
  bool serving = false;
  bool leading = false;
};

// The write that is due, if any.
std::optional<kube::Request> next_registration_write(const RegistrationFacts& facts);

// Watches the objects above, and makes those writes. The Api must outlive it.
class LogRegistration {
 public:
  // `describe` fills in the facts about this process.
  LogRegistration(kube::Api& manager, const std::string& ns,
                  std::function<void(RegistrationFacts&)> describe);

 private:
  kube::InformerOptions only(const kube::Key& key);
  void look_after(Duration delay);
  void look();

  kube::Api& manager_;
  std::function<void(RegistrationFacts&)> describe_;
  bool writing_ = false;
  std::string problem_;  // The last one logged.
  Handle pending_;       // The write under way, or the wait for the next look.
  kube::Informer api_service_, home_, deployment_, role_;
};

}  // namespace rayferry::cli
