#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "kube/meta/request.h"
#include "testing/memory/collection.h"

namespace rayferry::memory {

// Returns the resources that Kubernetes, Kueue and KubeRay serve and that rayferry uses.
std::vector<ServedResource> standard_resources();

struct ClusterOptions {
  std::string name = "cluster";  // Clusters with different names give different UIDs.
  std::vector<ServedResource> resources = standard_resources();
  std::vector<std::string> namespaces = {"default", "kube-system", "kueue-system"};
  std::size_t history = 1000;  // A watch can resume from this many changes to a resource.
  Duration garbage_collection_delay = 100ms;
};

struct Change {
  kube::Resource resource;
  Json before;  // This is null for a creation.
  Json after;   // This is null for a deletion.
  std::string writer;
  std::string subresource;
};

class GarbageCollector;

// The objects of one cluster, and the rules by which Kubernetes lets them change. Unlike a real cluster it
// has no schemas, defaults, managedFields, conversion or authorisation, and a namespace's contents outlive
// it.
class Cluster {
 public:
  explicit Cluster(Clock& clock, ClusterOptions options = {});
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  // Answers a request for one object at once.
  kube::Reply perform(const kube::Request& request, const std::string& writer = "test");

  Json get(const kube::Resource& resource, const kube::Key& key) const;
  std::vector<Json> list(const kube::Resource& resource) const;  // The objects are sorted by key.
  // Creates or overwrites, status included, and returns the result. Throws std::runtime_error if refused.
  Json put(const kube::Resource& resource, Json object, const std::string& writer = "test");

  // Gives the object a new resourceVersion and nothing else, as a change to its managedFields does.
  void touch(const kube::Resource& resource, const kube::Key& key, const std::string& writer = "test");

  // Sees each write before it is validated, and may edit `after` or return a refusal. It must not write.
  using Admission = std::function<std::optional<kube::Reply>(Change& change)>;
  Handle admit(Admission admission);
  // The observer is called after each commit. A write that changes nothing is not a commit.
  Handle observe(std::function<void(const Change&)> observer);

  // These act as if a CRD were installed or changed, or removed with all its objects.
  void serve(ServedResource served);
  void withdraw(const kube::Resource& resource);
  // Acts as if the API server restarted: watches end, and cannot resume from an earlier version.
  void restart();

  Clock& clock() const { return clock_; }
  const std::string& name() const { return options_.name; }
  std::uint64_t version() const { return version_; }
  const std::map<kube::Resource, Collection>& collections() const { return collections_; }
  Collection* collection(std::string_view api_version, std::string_view plural);
  // Counts the calls of `serve` and `withdraw`.
  int layout_version() const { return layout_version_; }

 private:
  struct Write;
  kube::Reply create(Write& write, Json object);
  kube::Reply update(Write& write, Json object);
  kube::Reply apply(Write& write);
  kube::Reply remove(Write& write);
  std::optional<kube::Reply> vet(Write& write);
  Json commit(Write& write);

  Clock& clock_;
  ClusterOptions options_;
  std::map<kube::Resource, Collection> collections_;
  std::uint64_t version_ = 1;
  std::uint64_t objects_created_ = 0;
  int layout_version_ = 0;
  std::map<std::string, Json> configurations_;  // What was last applied, by UID and then by manager.
  Subscribers<Change&, std::optional<kube::Reply>&> admissions_;
  Subscribers<const Change&> observers_;
  std::unique_ptr<GarbageCollector> garbage_collector_;
};

}  // namespace rayferry::memory
