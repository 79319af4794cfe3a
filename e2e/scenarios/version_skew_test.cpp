#include "e2e/harness/steps.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"
#include "testing/resources.h"

namespace rayferry::scenarios {
namespace {

// KubeRay 1.7 gives a worker group defaults that older releases have no place for.
Json with_worker_group(Json job) {
  Json& cluster = job.edit({"spec", "rayClusterSpec"});
  Json group = cluster["headGroupSpec"];
  group.set("groupName", "small").set("replicas", 1).set("minReplicas", 1).set("maxReplicas", 1);
  cluster.edit("workerGroupSpecs").push(group);
  return job;
}

bool waits_because(const Scenario& s, const Json& job, std::string_view text) {
  return contains(s.check(job)["message"].str(), text);
}

TEST_SUITE("local") {
  TEST_CASE("a worker that would prune a field is passed over until its CRD is upgraded") {
    const std::string config = fleet::write_file(
        fleet::scratch("skew.yaml"), "custom-kinds: [{api-version: example.com/v1, kind: Widget}]");
    Scenario s(with_widgets({.workers = {"w1"},
                             .run = {.flags = {"--config", config, "--worker-lost-timeout", "8s"}},
                             .start = false}));
    const auto keep_unknown_fields = [&](bool keep) {
      s.w1.edit(kCrds, "widgets.example.com", [&](Json& crd) {
        Json& spec = crd.edit({"spec", "versions"})
                         .edit_items()
                         .at(0)
                         .edit({"schema", "openAPIV3Schema", "properties", "spec"});
        spec.set({"properties", "suspend", "type"}, "boolean");
        spec.set("x-kubernetes-preserve-unknown-fields", keep ? Json(true) : Json());
      });
    };
    const auto published = [&] {
      return s.w1.call(kube::get_path("/openapi/v3"))["paths"]["apis/example.com/v1"];
    };
    const Json before = published();
    keep_unknown_fields(false);
    const Handle restore([&] { keep_unknown_fields(true); });
    EVENTUALLY(published() != before);
    s.start();

    Json widget = fakes::object(fleet::kWidgets, {s.id, "widget"}).set({"spec", "encrypted"}, true);
    widget = s.manager.create(widget.set({"spec", "managedBy"}, fakes::kMultiKueue));
    s.manager.create(workload_for(widget));
    EVENTUALLY(waits_because(s, widget, "spec.encrypted"));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));

    keep_unknown_fields(true);
    CHECK(on(s.placed(widget), widget)["spec"]["encrypted"] == true);
  }
}

TEST_SUITE("upstream-crds") {
  TEST_CASE("workers with older KubeRays take the jobs that they can run as written, and no others") {
    Scenario s({.w2 = {.cpu = "0"},
                .workers = {"v1-2", "v1-3", "w2"},
                .proxied = {"v1-2", "v1-3"},
                .own_clusters = {{.name = "v1-2", .crd_folders = {"kueue-v0.19.2", "kuberay-v1.2.2"}},
                                 {.name = "v1-3", .crd_folders = {"kueue-v0.19.2", "kuberay-v1.3.2"}}}});
    const Json modern =
        s.manager.create(s.job({.name = "modern"}).set({"spec", "preRunningDeadlineSeconds"}, 600));
    EVENTUALLY(waits_because(s, modern, "spec.preRunningDeadlineSeconds"));

    for (const std::string name : {"v1-2", "v1-3"}) {
      INFO(name);
      const Cluster& worker = s.cluster(name);
      CHECK_FALSE(s.ever_had(worker, kueue::kWorkloads));
      const Json only_there = Json().set("rayferry.io/clusters", name);
      const Json job =
          s.manager.create(with_worker_group(s.job({.name = "job-" + name, .annotations = only_there})));
      const Json cluster =
          s.submit({.name = "cluster-" + name, .annotations = only_there}, adapter::kRayClusters);
      EVENTUALLY(runs_after(s, job, name) && runs_after(s, cluster, name));
      finish(worker, job);
      EVENTUALLY(succeeded(s, job) && gone_from(s, worker, job));
      CHECK(std::ranges::none_of(s.proxy(worker).seen(), [](const proxy::Seen& seen) {
        return contains(seen.request.target, "dryRun");
      }));
    }

    set_cpu_quota(s, s.w2, "1");
    EVENTUALLY(runs_after(s, modern, "w2"));
  }

  TEST_CASE("a cluster whose Kueue lacks v1beta2 is reported as too old") {
    Scenario s(replacing_multikueue(
        {.workers = {"old", "w1"},
         .own_clusters = {{.name = "old", .crd_folders = {"kueue-v0.14.8"}, .has_kueue = false}},
         .start = false}));
    s.rayferry.start();
    const auto active = [&] {
      return kube::condition(s.manager.get(kueue::kMultiKueueClusters, "old"), "Active");
    };
    EVENTUALLY(contains(active()["message"].str(), "v1beta2"));
    CHECK(active()["status"] == "False");
    CHECK(contains(active()["message"].str(), "too old"));
    const Json job = s.submit();
    EVENTUALLY(runs_after(s, job, "w1"));

    const fleet::Process as_manager(
        {{rayferry_binary(), "run", "--kubeconfig", s.cluster("old").kubeconfig_file()}},
        fleet::scratch(s.id + "/old.log"));
    EVENTUALLY(contains(as_manager.output(), "too old"));
  }

  TEST_CASE("a manager whose KubeRay has no managedBy dispatches only if it is said to have no operator") {
    const Scenario s({.w2 = {.cpu = "0"},
                      .own_clusters = {{.name = "manager",
                                        .crd_folders = {"kueue-v0.19.2", "kuberay-v1.2.2"},
                                        .has_operators = false}}});
    const Json refused = s.submit({.name = "refused"});
    REQUIRE_FALSE(refused["spec"]["managedBy"]);
    CHECK(contains(rejection(s, refused), "--manager-has-no-operator"));
    CHECK_FALSE(s.ever_had(s.w1, kueue::kWorkloads));

    s.rayferry.options.flags = {"--manager-has-no-operator"};
    s.rayferry.restart();
    const Json job = s.submit();
    const Json cluster = s.submit({.name = "cluster"}, adapter::kRayClusters);
    const Json service = s.submit({.name = "service"}, adapter::kRayServices);
    EVENTUALLY(runs_after(s, job, "w1") && runs_after(s, cluster, "w1"));
    EVENTUALLY(on(s.manager, service)["status"]["serviceStatus"] == "Running");
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job) && gone_from(s, s.w1, job));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
