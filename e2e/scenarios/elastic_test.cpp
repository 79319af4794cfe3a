#include "e2e/fakes/slices.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// An elastic job grows and shrinks in place, and both clusters charge for its size.
namespace rayferry::scenarios {
namespace {

using fakes::count_of;

Json slice_on(const Cluster& cluster, const Json& job) {
  return fakes::present_slice(fakes::live_slices(on(cluster, job), cluster.list(kueue::kWorkloads)));
}

// Returns the CPUs that the cluster's Kueue has admitted.
std::string cpus_in_use(const Scenario& s, const Cluster& cluster) {
  const Json usage = cluster.get(kueue::kClusterQueues, s.id)["status"]["flavorsUsage"];
  return usage.item(0)["resources"].find("name", "cpu")["total"].str();
}

// A job with an autoscaler is scaled on the worker, as Ray does it. Any other is scaled on the manager.
struct ElasticJob {
  ElasticJob(const Scenario& s, const kube::Resource& kind, int count)
      : s(s),
        autoscales(kind == adapter::kRayJobs || kind == adapter::kRayServices),
        job(s.manager.create(fakes::made_elastic(s.job({}, kind), count, autoscales))) {
    EVENTUALLY(sized() && is_charged_for(count));
    uid = kube::uid(sized());
  }

  Json sized() const {
    if (!autoscales) return on(s.w1, job);
    const std::vector<Json> clusters = s.w1.list(adapter::kRayClusters);
    return clusters.empty() ? Json() : clusters.front();
  }
  void ask_for(int count) const {
    const Json object = autoscales ? sized() : job;
    (autoscales ? s.w1 : s.manager)
        .edit(*fakes::job_kind(object["kind"].str()), kube::name(object),
              [&](Json& it) { it = fakes::with_count(it, count); });
  }
  bool is_charged_for(int count) const {
    const std::string cpus = std::to_string(count + (job["kind"] == kube::kBatchJobs.kind ? 0 : 1));
    return cpus_in_use(s, s.manager) == cpus && cpus_in_use(s, s.w1) == cpus && count_of(sized()) == count &&
           fakes::prebuilt_workload(on(s.w1, job)) == kube::name(slice_on(s.w1, job));
  }
  // True if nothing has ever stopped or replaced the object that has the job's pods.
  bool is_undisturbed() const {
    const std::vector<Change> changes = s.history(s.w1, *fakes::job_kind(sized()["kind"].str()));
    return kube::uid(sized()) == uid && std::ranges::none_of(changes, [](const Change& change) {
             return change.before && !fakes::is_suspended(change.before) && fakes::is_suspended(change.after);
           });
  }

  const Scenario& s;
  bool autoscales;
  Json job;
  std::string uid;
};

TEST_SUITE("local") {
  TEST_CASE("an elastic job grows and shrinks with the same copy, and both clusters charge for its size") {
    for (const auto& kind :
         {kube::kBatchJobs, adapter::kRayClusters, adapter::kRayJobs, adapter::kRayServices}) {
      INFO(kind.kind);
      const Scenario s({.workers = {"w1"}});
      const ElasticJob elastic(s, kind, kind == adapter::kRayJobs ? 0 : 2);
      for (const int count : {1, 3, 4, 2}) {
        INFO(count);
        elastic.ask_for(count);
        EVENTUALLY(elastic.is_charged_for(count));
      }
      CHECK(elastic.is_undisturbed());
      s.manager.remove(kind, kube::name(elastic.job));
      EVENTUALLY(!on(s.w1, elastic.job) && s.w1.list(kueue::kWorkloads).empty());
    }
  }

  TEST_CASE("a job that waits to grow says for what, and can still be drained") {
    const Scenario s({.manager = {.cpu = "4"}, .w1 = {.cpu = "3"}, .workers = {"w1"}});
    const ElasticJob elastic(s, adapter::kRayClusters, 1);
    const auto explained = [&] { return s.cli({"explain", "-n", s.id, "raycluster/job"}).out; };
    elastic.ask_for(5);
    EVENTUALLY(contains(explained(), "its new pods wait for quota on the manager"));
    elastic.ask_for(3);
    EVENTUALLY(contains(explained(), "its new pods wait for room on w1"));
    CHECK(count_of(elastic.sized()) == 1);
    SUBCASE("room comes") {
      set_cpu_quota(s, s.w1, "4");
      EVENTUALLY(elastic.is_charged_for(3));
      CHECK(elastic.is_undisturbed());
    }
    SUBCASE("the worker is drained") {
      CHECK(s.cli({"drain", "w1", "--requeue"}).status == 0);
      EVENTUALLY(!elastic.sized() && cpus_in_use(s, s.w1) == "0");
    }
  }

  TEST_CASE("the next attempt of a job with an autoscaler starts at the spec's size, and can grow again") {
    const Scenario s({.workers = {"w1"}});
    ElasticJob elastic(s, adapter::kRayJobs, 1);
    elastic.ask_for(3);
    EVENTUALLY(elastic.is_charged_for(3));
    const std::string slice = kube::name(slice_on(s.manager, elastic.job));
    s.manager.patch(kueue::kWorkloads, slice, R"({"spec": {"active": false}})"_json);
    EVENTUALLY(!on(s.w1, elastic.job) && cpus_in_use(s, s.manager) == "0");
    s.manager.patch(kueue::kWorkloads, slice, R"({"spec": {"active": true}})"_json);
    EVENTUALLY(elastic.sized() && kube::uid(elastic.sized()) != elastic.uid && elastic.is_charged_for(1));
    elastic.ask_for(2);
    EVENTUALLY(elastic.is_charged_for(2));
  }
}

TEST_SUITE("real-kueue") {
  TEST_CASE("an elastic job is refused where Kueue has no slices, with the setting that is needed") {
    const Scenario s({.workers = {"w1"}});
    const fleet::KueueOptions no_slices{
        .configuration = Json().set({"featureGates", "ElasticJobsViaWorkloadSlices"}, false)};
    std::string where;
    Json job;
    SUBCASE("on the manager") {
      s.local(s.manager).restart_kueue(no_slices);
      job = fakes::made_elastic(s.job({}, adapter::kRayClusters), 1);
      where = "the manager";
    }
    SUBCASE("on the worker") {
      s.local(s.w1).restart_kueue(no_slices);
      job = fakes::made_elastic(s.job(), 1, true);
      where = "w1";
    }
    job = s.manager.create(job);
    EVENTUALLY(contains(s.cli({"explain", "-n", s.id, lower(job["kind"].str()) + "/job"}).out,
                        "ElasticJobsViaWorkloadSlices, which is off on " + where));
    CHECK(s.starts(job) == "");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
