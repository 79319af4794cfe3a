#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"

// RayJobs with a clusterSelector, for which Kueue makes no Workload.
namespace rayferry::scenarios {
namespace {

Json guest(const Scenario& s, const std::string& name = "guest") {
  Json job = s.job({.name = name});
  job.edit("spec").erase("rayClusterSpec").erase("shutdownAfterJobFinishes");
  return job.set({"spec", "clusterSelector", "ray.io/cluster"}, "shared");
}

// Creates a RayCluster as the worker's own users would.
Json own_ray_cluster(const Scenario& s, const Cluster& worker) {
  return worker.create(fakes::ray_cluster({.name = "shared", .ns = s.id}));
}

TEST_CASE("the copy loses backoffLimit, since an older KubeRay deletes the shared RayCluster to retry") {
  const Scenario s;
  own_ray_cluster(s, s.w1);
  const Json job = s.manager.create(guest(s).set({"spec", "backoffLimit"}, 2));

  EVENTUALLY(on(s.w1, job));
  CHECK(on(s.w1, job)["spec"]["backoffLimit"].integer() == 0);
}

TEST_SUITE("local") {
  TEST_CASE("a RayJob follows the RayCluster that it selects, and leaves it standing") {
    const Scenario s;
    const Json host =
        s.submit({.name = "shared", .annotations = prefixed("clusters", "w2")}, adapter::kRayClusters);
    const Json host_copy = on(s.placed(host), host);
    const Json queued = s.manager.create(guest(s, "queued"));
    const Json bare = s.manager.create(guest(s, "bare").erase({"metadata", "labels"}));

    for (const Json& job : {queued, bare}) {
      INFO(kube::name(job));
      EVENTUALLY(state(s.manager, job) == "Running");
      const Json copy = on(s.w2, job);
      CHECK_FALSE(copy["spec"]["suspend"].boolean());
      CHECK(kube::label(copy, fakes::kQueueLabel).empty());
      CHECK_FALSE(s.workload(job));
    }
    finish(s.w2, queued);
    EVENTUALLY(state(s.manager, queued) == "Complete");
    s.manager.remove(adapter::kRayJobs, "bare");
    EVENTUALLY(s.w2.list(adapter::kRayJobs, std::string("!") + kKeptUntil).empty());
    s.settle();
    CHECK(kube::uid(on(s.w2, host)) == kube::uid(host_copy));
    CHECK_FALSE(kube::deleting(on(s.w2, host)));
    CHECK_FALSE(s.ever_had(s.w1, adapter::kRayJobs));
  }

  TEST_CASE("a RayJob waits with a reason while no worker has its RayCluster, or more than one") {
    const Scenario s;
    const Json early = s.manager.create(guest(s, "early"));
    EVENTUALLY(told(s, early, "shared"));
    own_ray_cluster(s, s.w1);
    EVENTUALLY(state(s.manager, early) == "Running");

    own_ray_cluster(s, s.w2);
    s.rayferry.restart();  // Nothing else shows when the controller has seen that RayCluster.
    s.settle();
    const Json torn = s.manager.create(guest(s, "torn"));
    EVENTUALLY(told(s, torn, "w1, w2"));
    CHECK_FALSE(on(s.w1, torn));
    CHECK_FALSE(s.ever_had(s.w2, adapter::kRayJobs));

    annotate(s, torn, "clusters", "w2");
    EVENTUALLY(state(s.w2, torn) == "Running");
    CHECK(state(s.w1, early) == "Running");
  }

  // The present KubeRay never deletes a RayJob that selects its cluster.
  TEST_CASE("a RayJob on an existing RayCluster runs once through a lost reply and a crash" *
            needs_fake_kuberay()) {
    Scenario s({.proxied = {"w1"}, .run = {.flags = {"--late-write-window", "1s"}}});
    own_ray_cluster(s, s.w1);
    s.proxy(s.w1).set_rule([](const http::Request& request) {
      return request.method == "POST" ? proxy::Fault::drop_reply() : proxy::Fault::pass();
    });
    const Json job = s.manager.create(guest(s).set({"metadata", "annotations", fakes::kDeleteSelf}, "true"));
    EVENTUALLY(s.starts(job) == "w1");

    s.crash();
    finish(s.w1, job);
    EVENTUALLY(kube::deleting(on(s.w1, job)));
    s.rayferry.start();
    EVENTUALLY(state(s.manager, job) == "Complete" && is_clean(s.w1));
    s.settle();
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
