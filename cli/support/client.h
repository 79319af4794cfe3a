#pragma once

#include "cli/support/session.h"

namespace rayferry::cli {

// Returns one line about a failed request, with the next step. `what` follows the word "cannot".
std::string cannot(const std::string& what, const kube::Reply& reply);

// A Client reads and changes the objects of one cluster. Its calls block, and its errors name the cluster.
struct Client {
  // A Change turns the present object into the wanted one. Null stands for no object.
  using Change = std::function<Result<Json>(const Json& present)>;
  struct Edit {
    Json before;
    Json after;
    bool changed = false;
  };

  Session& session;
  kube::Api& api = session.manager();
  std::string name = "the manager";

  // The result is null if there is no such object.
  Result<Json> get(const kube::Resource& resource, const kube::Key& key) const;
  Result<std::vector<Json>> list(const kube::Resource& resource, const kube::Selection& selection = {}) const;
  // Creates, updates or deletes the object, unless nothing differs, and starts again after a conflict. A
  // caller that has read the object passes it as `known`, which saves the first read.
  Result<Edit> edit(const kube::Resource& resource, const kube::Key& key, const Change& change,
                    Json known = {}, decltype(&kube::update) update = kube::update) const;
};

}  // namespace rayferry::cli
