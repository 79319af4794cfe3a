#pragma once

#include <memory>
#include <string>
#include <vector>

#include "e2e/harness/fleet/process.h"
#include "e2e/harness/fleet/wait.h"
#include "kube/client/api.h"

namespace rayferry::fleet {

// Returns a kubeconfig that needs no other file, as one in a Secret must. `user` is such as {"token": "..."}.
Json make_kubeconfig(const std::string& name, const std::string& server, const std::string& ca_pem,
                     Json user);

// An admin's blocking calls to one cluster. All but `send` throw std::runtime_error if they are refused.
class Cluster {
 public:
  // Objects are looked for in the namespace `ns`, and created there unless they name another.
  Cluster(std::string name, std::string kubeconfig_file, std::string ns = "default");
  // Returns the same cluster over the same connections, with nothing yet to `undo`.
  Cluster in(std::string ns) const;

  const std::string& name() const { return name_; }
  const std::string& ns() const { return ns_; }
  const std::string& kubeconfig_file() const { return kubeconfig_file_; }
  const kubeconfig::Connection& connection() const { return connection_; }
  std::string server() const;
  std::string ca_pem() const;
  kube::Api& api() const { return *api_; }
  // The new Api has connections and limits of its own.
  std::unique_ptr<kube::Api> new_api(kube::ApiOptions options = {}) const;

  kube::Reply send(kube::Request request) const;
  // Sends the requests at the same time, and returns the replies in the same order.
  std::vector<kube::Reply> send_all(std::vector<kube::Request> requests) const;
  Json call(const kube::Request& request) const;

  Json create(const Json& object) const;
  // This is a server-side apply, with force.
  Json apply(const Json& object) const;
  // Returns null if there is no such object.
  Json get(const kube::Resource& resource, const std::string& name) const;
  std::vector<Json> list(const kube::Resource& resource, const std::string& labels = {}) const;
  Json patch(const kube::Resource& resource, const std::string& name, Json merge_patch) const;
  Json patch_status(const kube::Resource& resource, const std::string& name, Json status) const;
  // Reads, changes and writes, and starts again after a conflict.
  using Change = std::function<void(Json& object)>;
  Json edit(const kube::Resource& resource, const std::string& name, const Change& change) const;
  Json edit_status(const kube::Resource& resource, const std::string& name, const Change& change) const;
  // Does not wait for finalizers. An object that is already gone is fine.
  void remove(const kube::Resource& resource, const std::string& name) const;
  // Removes all such objects, whatever finalizers they have, and waits until they are gone.
  void purge(const kube::Resource& resource, const std::string& labels = {}) const;
  // Removes what `create` and `apply` have made, whatever finalizers it has.
  void undo() const;

  // Returns the Events about objects of that name, in the form of events.k8s.io/v1.
  std::vector<Json> events(const std::string& name) const;
  bool serves(const kube::Resource& resource) const;
  // Returns a new token. If the ServiceAccount does not exist, it is made, with no rights.
  std::string token(const std::string& service_account) const;
  Outcome kubectl(std::vector<std::string> args, std::string input = {}) const;

  // Finds the resource of an object by discovery.
  kube::Resource resource_of(const Json& object) const;
  // The key has this object's namespace, unless the resource is cluster-scoped.
  kube::Key key(const kube::Resource& resource, std::string name) const;

 private:
  using Objects = std::vector<std::pair<kube::Resource, Json>>;

  const Json& discover(const std::string& api_version, std::string_view field,
                       const std::string& value) const;
  Json make(decltype(kube::create) write, Json object) const;
  void force_out(const Objects& objects) const;
  Json rewrite(const kube::Resource& resource, const std::string& name, const Change& change,
               decltype(kube::update) write) const;
  Json body_of(const kube::Reply& reply, const kube::Resource& resource, const std::string& name) const;

  std::string name_;
  std::string kubeconfig_file_;
  std::string ns_;
  kubeconfig::Connection connection_;
  std::shared_ptr<kube::Api> api_;
  std::shared_ptr<std::map<std::string, Json>> discovered_;
  std::shared_ptr<Objects> made_ = std::make_shared<Objects>();
};

}  // namespace rayferry::fleet
