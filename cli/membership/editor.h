#pragma once

#include "cli/inspect/fleet_view.h"
#include "cli/membership/membership.h"

// This is what `join` and `leave` share.
namespace rayferry::cli {

// Adds the flags that say how to reach the worker as its admin.
std::vector<Flag> with_worker_flags(std::vector<Flag> own);
bool names_worker(const Arguments& arguments);
Result<kubeconfig::Connection> worker_connection(const Arguments& arguments);
// Connects to the worker as its admin, and asks for `path` to see that it answers. A 404 gives the error
// `missing`, if that is set.
Result<std::unique_ptr<kube::Api>> connect_as_admin(FleetView& view, const kubeconfig::Connection& admin,
                                                    const std::string& path, const std::string& missing = "");
Result<Membership> membership_of(const Arguments& arguments, const FleetView& view);

// An Editor changes objects on the manager and one worker, and reports each change.
class Editor {
 public:
  Editor(const Arguments& arguments, Session& session) : arguments_(arguments), session_(session) {}

  // This works like `Client::edit`, and returns the object as it now is.
  Result<Json> edit(kube::Api& cluster, const kube::Resource& resource, const kube::Key& key,
                    const Client::Change& change);
  // Creates the object, or sets the manifest's fields and leaves all others.
  Result<Json> ensure(kube::Api& cluster, const Manifest& manifest);
  // Deletes the object, if it passes the test.
  Result<> remove(kube::Api& cluster, const Manifest& manifest, const std::function<bool(const Json&)>& test);
  void say(const std::string& line);
  // Prints what --output asks for, and returns the exit status.
  int finish() const;

  // A command that changes several workers sets this to the name of each in turn.
  std::string worker_name;

 private:
  const Arguments& arguments_;
  Session& session_;
  Json objects_ = Json::array();
  Json notes_ = Json::array();
};

}  // namespace rayferry::cli
