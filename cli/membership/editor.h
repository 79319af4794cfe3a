#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/inspect/survey.h"
#include "cli/membership/membership.h"

// What `join` and `leave` share.
namespace rayferry::cli {

// Adds the flags that say how to reach the worker as its admin.
std::vector<Flag> with_worker_flags(std::vector<Flag> own);
bool names_worker(const Arguments& arguments);
Result<kubeconfig::Connection> worker_connection(const Arguments& arguments);
Result<Membership> membership_of(const Arguments& arguments, const Survey& survey);

// Brings objects on the manager and one worker into shape, and says what that took.
class Editor {
 public:
  // From the present object to the wanted one; null stands for none.
  using Change = std::function<Json(const Json& present)>;

  Editor(const Arguments& arguments, Session& session) : arguments_(arguments), session_(session) {}

  // Writes nothing if nothing differs, and starts again after a conflict. Returns the object as it now is.
  Result<Json> edit(kube::Api& cluster, const kube::Resource& resource, const kube::Key& key,
                    const Change& change);
  // Creates it, or sets its fields and leaves all others.
  Result<Json> ensure(kube::Api& cluster, const Manifest& manifest);
  void say(const std::string& line);
  // Prints what --output asks for, and returns the exit status.
  int finish() const;

 private:
  const Arguments& arguments_;
  Session& session_;
  Json objects_ = Json::array();
  Json notes_ = Json::array();
};

}  // namespace rayferry::cli
