#pragma once

#include <doctest/doctest.h>

#include "adapter/ray/resources.h"
#include "e2e/fakes/jobs.h"
#include "e2e/fakes/kueue.h"
#include "e2e/fakes/operators.h"
#include "kueue/names.h"
#include "testing/memory/network.h"
#include "testing/virtual_clock.h"

namespace rayferry::fakes {

// One in-memory cluster with both fakes, and a queue called "queue" that has two CPUs.
struct Testbed {
  Testbed() {
    cluster.serve({kJobSets});
    cluster.put(kueue::kResourceFlavors, resource_flavor("default", Json().set("pool", "a")));
    cluster.put(kueue::kLocalQueues, local_queue({"default", "queue"}, "queue"));
    add_queue({.cpu = "2"});
  }

  void add_queue(const QueueSpec& spec) {
    cluster.put(kueue::kClusterQueues, cluster_queue(spec));
    settle();
  }

  void settle() { clock.advance(2s); }

  void submit(const Json& job) {
    cluster.put(*job_kind(job["kind"].str()), job);
    settle();
  }

  Json get(const kube::Resource& kind, const std::string& name = "job") const {
    return cluster.get(kind, {"default", name});
  }
  Json workload(const std::string& job = "job", const kube::Resource& kind = adapter::kRayJobs) const {
    return cluster.get(kueue::kWorkloads, workload_key(get(kind, job)));
  }
  std::string state(const std::string& job = "job") const {
    return get(adapter::kRayJobs, job)["status"]["jobDeploymentStatus"].str();
  }

  // Sends a merge patch, which goes to the status if it has that member.
  kube::Reply try_patch(const kube::Resource& kind, const kube::Key& key, const Json& patch) {
    kube::Request request = kube::merge_patch(kind, key, patch);
    if (patch["status"]) request.subresource = "status";
    kube::Reply reply = cluster.perform(request);
    settle();
    return reply;
  }
  void patch(const kube::Resource& kind, const kube::Key& key, const Json& patch) {
    REQUIRE(try_patch(kind, key, patch).error == "");
  }
  void annotate(const char* key, const Json& value, const kube::Resource& kind = adapter::kRayJobs,
                const std::string& name = "job") {
    patch(kind, {"default", name}, Json().set({"metadata", "annotations", key}, value));
  }

  VirtualClock clock;
  memory::Fabric fabric{clock};
  memory::ApiServer& cluster = fabric.add({});
  Handle webhooks = cluster.admit([](memory::Change& change) -> std::optional<kube::Reply> {
    if (!change.after) return std::nullopt;
    const auto admitted = admit(change.resource, change.before, change.after);
    if (!admitted) return kube::Reply{403, Json().set("message", admitted.error()), admitted.error()};
    change.after = *admitted;
    return std::nullopt;
  });
  memory::Network network{fabric, "fakes"};
  kube::Api api{clock, network.client("cluster")};
  std::vector<std::string> started;
  std::vector<std::string> stopped;
  std::optional<Kueue> kueue{std::in_place, api};
  std::optional<Operators> operators{
      std::in_place, api,
      OperatorOptions{.on_start = [this](const Json& job) { started.push_back(kube::name(job)); },
                      .on_stop = [this](const Json& job) { stopped.push_back(kube::name(job)); }}};
};

}  // namespace rayferry::fakes
