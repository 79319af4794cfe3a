#pragma once

#include "kube/client/informer.h"

// Kubernetes finishes deleting no namespace while any APIService is unavailable. That is why the chart does
// not create the log API's APIService. The controller creates it once it can serve the API, and deletes it
// when the last replica stops.
namespace rayferry::server {

// Each object is null if there is none, and unset while that is unknown.
struct RegistrationFacts {
  std::optional<Json> api_service;
  std::optional<Json> home;  // This is the Namespace of the Deployment.
  std::optional<Json> deployment;
  std::optional<Json> role;  // This ClusterRole of the chart's owns the APIService.
  int port = 0;
  std::string ca_bundle;  // It is in PEM, or empty for the API server's own roots.
  bool serving = false;
  bool leading = false;
};

// Returns the write that is due, if any.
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
  std::string problem_;  // This is the last error that was logged.
  Handle pending_;       // This is the write under way, or the timer for the next check.
  kube::Informer api_service_, home_, deployment_, role_;
};

}  // namespace rayferry::server
