#include "e2e/harness/tools.h"

#include "adapter/ray/resources.h"
#include "kueue/names.h"

// What holds with no option set: no double run, no other manager's copy harmed, no shared fate.
namespace rayferry::scenarios {
namespace {

TEST_SUITE("local") {
  TEST_CASE("a job waits for an unreachable worker, everybody sees that, and abandon moves it") {
    const int port = fleet::reserve_port();
    Scenario s({.proxied = {"w1"}, .run = {.flags = {"--listen", loopback(port)}}});
    const Json job = s.submit({.annotations = prefixed("clusters", "w1,w2")});
    REQUIRE(running(s, job).name() == "w1");
    s.proxy(s.w1).down();

    EVENTUALLY(warned(s.manager, job, "w1 has been unreachable since"));
    CHECK(contains(s.cli({"explain", "job", "-n", s.id}).out, "rayferry abandon w1"));
    CHECK(contains(s.cli({"jobs", "-n", s.id}).out, "Unreachable"));
    CHECK(contains(s.cli({"doctor"}).out, "1 job: stranded, since the worker has been unreachable since"));
    CHECK(contains(http_get(port, "/metrics").body, "rayferry_stranded_jobs{cluster=\"w1\"} 1"));

    const fleet::Outcome unanswered = s.cli({"abandon", "w1"});
    CHECK(unanswered.status == 1);
    CHECK(contains(unanswered.out, "RayJob/" + s.id + "/job"));
    s.settle();
    CHECK(s.starts(job) == "w1");

    SUBCASE("with abandon") { output_of(s.cli({"abandon", "w1", "--yes"})); }
    SUBCASE("with abandon, after its MultiKueueCluster was deleted") {
      s.manager.remove(kueue::kMultiKueueClusters, "w1");
      EVENTUALLY(contains(s.cli({"doctor"}).out, "stranded"));
      output_of(s.cli({"abandon", "w1", "--yes"}));
      EVENTUALLY(s.starts(job) == "w1 w2");
      s.connect(s.w1);
    }
    SUBCASE("with leave --force, while the controller is down") {
      annotate(s, job, "clusters", nullptr);
      s.rayferry.stop();
      output_of(s.cli({"leave", "w1", "--force", "--worker-timeout", "1s"}));
      s.rayferry.start();
      EVENTUALLY(s.starts(job) == "w1 w2");
      s.connect(s.w1);
    }
    EVENTUALLY(s.starts(job) == "w1 w2");
    s.proxy(s.w1).up();
    EVENTUALLY(is_clean(s.w1));
    output_of(s.cli({"uncordon", "w1"}));
    CHECK(kube::annotation(entry(s, "w1"), "rayferry.io/out-of-service") == "");
  }

  TEST_CASE("a kubeconfig that is pointed at another cluster starts no job again") {
    Scenario s({.workers = {"w1"}});
    const Json job = s.submit();
    running(s, job);
    s.set_kubeconfig(s.w1, s.worker_kubeconfig(s.w2));
    EVENTUALLY(warned(s.manager, job, "its kubeconfig now leads to another cluster"));
    s.settle();

    s.set_kubeconfig(s.w1, s.worker_kubeconfig(s.w1));
    finish(s.w1, job);
    EVENTUALLY(completed(s, job));
    CHECK(s.starts(job) == "w1");
  }

  TEST_CASE("two managers with the same settings share a worker") {
    Scenario s({.workers = {"w1"}});
    const Json job = s.submit();
    running(s, job);

    // Here w2 is the second manager, and runs a job of its own on w1.
    const kube::Key secret = s.secret_key(s.w1);
    s.w2.create(fakes::kubeconfig_secret(secret, to_yaml(s.worker_kubeconfig(s.w1))));
    s.w2.create(fakes::multikueue_cluster("w1", secret.name));
    s.w2.create(fakes::multikueue_config(s.id, {"w1"}));
    s.w2.create(fakes::admission_check(s.id, kDispatcher, s.id));
    set_queue(s, s.w2, {.checks = {s.id}});
    s.add_controller({.kubeconfig_file = s.manager_kubeconfig(s.w2, s.w2.server())}).start();
    EVENTUALLY(kube::is_true(s.w2.get(kueue::kAdmissionChecks, s.id), "Active"));
    const Json theirs = s.w2.create(s.job({.name = "theirs"}));
    EVENTUALLY(state(s.w2, theirs) == "Running");
    s.settle();

    for (const Json& each : {job, theirs}) finish(s.w1, each);
    EVENTUALLY(completed(s, job) && state(s.w2, theirs) == "Complete");
    CHECK(s.starts(job) == "w1");
    CHECK(s.starts(theirs) == "w1");
  }

  TEST_CASE("a job that is restored under a new UID takes up its running copy, or its result") {
    Scenario s({.workers = {"w1"}});
    std::vector<Json> backup;
    for (const char* name : {"running", "finished"}) {
      const Json job = s.manager.create(s.job({.name = name}).set({"spec", "submissionMode"}, "K8sJobMode"));
      running(s, job);
      EVENTUALLY(!fakes::is_suspended(on(s.manager, job)));
      backup.push_back(on(s.manager, job).erase("status").erase({"metadata", "resourceVersion"}));
    }
    s.rayferry.stop();
    finish(s.w1, backup.back());
    for (Json& job : backup) {
      s.manager.remove(adapter::kRayJobs, kube::name(job));
      EVENTUALLY(!on(s.manager, job) && !s.workload(job));
      job = s.manager.create(job);
    }
    s.rayferry.start();

    EVENTUALLY(runs_after(s, backup.front(), "w1"));
    finish(s.w1, backup.front());
    for (const Json& job : backup) {
      EVENTUALLY(state(s.manager, job) == "Complete");
      CHECK(s.starts(job) == "w1");
    }
    EVENTUALLY(is_clean(s.w1));
  }

  TEST_CASE("a kept copy goes with its job, though that was deleted while the controller was down") {
    Scenario s({.workers = {"w1"}});
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "fail")});
    EVENTUALLY(state(s.manager, job) == "Failed" && is_clean(s.w1));
    CHECK(state(s.w1, job) == "Failed");
    s.rayferry.stop();
    s.manager.remove(adapter::kRayJobs, "job");
    s.rayferry.start();
    EVENTUALLY(!on(s.w1, job));
  }

  TEST_CASE("a Job with 300 levels in its managedFields holds up no other") {
    const Scenario s({.workers = {"w1"}});
    Json fields = Json::object();
    for (int depth = 0; depth < 300; ++depth) fields = Json().set("f:deeper", fields);
    Json entry =
        R"({"manager": "odd", "operation": "Update", "apiVersion": "batch/v1", "fieldsType": "FieldsV1"})"_json;
    s.manager.create(fakes::batch_job({.name = "odd", .ns = s.id}).set({"spec", "suspend"}, true));
    s.manager.patch(kube::kBatchJobs, "odd",
                    Json().set({"metadata", "managedFields"}, Json::array({entry.set("fieldsV1", fields)})));
    REQUIRE(
        contains(output_of(s.manager.kubectl({"get", "job", "odd", "-o", "json", "--show-managed-fields"})),
                 "f:deeper"));

    const Json job = s.submit({}, kube::kBatchJobs);
    EVENTUALLY(runs_after(s, job, "w1"));
    CHECK(contains(output_of(s.cli({"jobs", "-n", s.id})), "job/job"));
  }

  TEST_CASE("join grants Secrets only on request, and doctor says when nothing needs them") {
    const Scenario s({.workers = {"w1"}});
    const Joiner w2(s, s.w2);
    const auto grants_secrets = [&] {
      const kube::Resource roles{"rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles"};
      return contains(s.w2.get(roles, "rayferry-w2")["rules"].dump(), "secrets");
    };
    const auto is_noted = [&] {
      return contains(s.cli({"doctor"}).out, "rayferry join w2 --without secrets");
    };
    output_of(s.cli(w2.args("join")));
    CHECK_FALSE(grants_secrets());
    CHECK_FALSE(is_noted());

    output_of(s.cli(w2.args("join", {"--with", "secrets"})));
    output_of(s.cli(w2.args("join")));
    CHECK(grants_secrets());
    EVENTUALLY(is_noted());
    output_of(s.cli(w2.args("join", {"--without", "secrets"})));
    CHECK_FALSE(grants_secrets());
  }
}

}  // namespace
}  // namespace rayferry::scenarios
