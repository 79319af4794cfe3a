#include "dispatcher/quota/quota_cache.h"

#include <doctest/doctest.h>

#include "base/yaml.h"

namespace rayferry::dispatcher {
namespace {

using kueue::Requests;

Json queue(const std::string& name, const std::string& flavors, const std::string& more = "") {
  return *parse_yaml("{kind: ClusterQueue, metadata: {name: " + name + "}, spec: {" + more +
                     "resourceGroups: [{coveredResources: [gpu], flavors: [" + flavors + "]}]}}");
}

std::string flavor(const std::string& name, const std::string& quota) {
  return "{name: " + name + ", resources: [{name: gpu, nominalQuota: " + quota + "}]},";
}

Json reserving(Json cluster_queue, int gpus) {
  return cluster_queue.set("status",
                           *parse_yaml("flavorsReservation: [{name: a, resources: [{name: gpu, total: " +
                                       std::to_string(gpus) + "}]}]"));
}

Requests gpus(int count, Json node_selector = {}) {
  return {{{{{"gpu", count * kube::kOne}}, std::move(node_selector)}}};
}

struct Queues {
  Queues() {
    quota.set_synced(true);
    put(*parse_yaml("{kind: LocalQueue, metadata: {namespace: ns, name: local}, spec: {clusterQueue: q}}"));
  }
  void put(const Json& object) { quota.update_queue({}, object); }
  Fit::Answer answer(const Requests& requests) const { return quota.fit({"ns", "local"}, requests).answer; }

  QuotaCache quota;
};

TEST_CASE_FIXTURE(Queues, "a queue is free, full for now, or too small for ever") {
  put(reserving(queue("q", flavor("a", "8")), 6));
  CHECK(answer(gpus(2)) == Fit::kFree);
  CHECK(answer(gpus(3)) == Fit::kFull);
  CHECK(answer(gpus(9)) == Fit::kNever);
  CHECK(quota.fit({"ns", "other"}, gpus(1)).reason.message == "it has no LocalQueue ns/other");
  quota.set_synced(false);
  CHECK(answer(gpus(9)) == Fit::kUnknown);
}

TEST_CASE_FIXTURE(Queues, "with partial admission, a queue is too small only for the minimum") {
  put(queue("q", flavor("a", "8")));
  Requests twelve_pods = gpus(12);
  twelve_pods.pod_sets[0].resources["pods"] = 12 * kube::kOne;
  twelve_pods.pod_sets[0].min_count = 8;
  CHECK(answer(twelve_pods) == Fit::kUnknown);
  twelve_pods.pod_sets[0].min_count = 9;
  CHECK(answer(twelve_pods) == Fit::kNever);
}

TEST_CASE_FIXTURE(Queues, "a pod set takes one flavor, and only one whose nodes suit it") {
  put(queue("q", flavor("a", "4") + flavor("b", "2")));
  put(*parse_yaml("{kind: ResourceFlavor, metadata: {name: a}, spec: {nodeLabels: {chip: a}}}"));
  CHECK(answer(gpus(4)) == Fit::kFree);
  CHECK(answer(gpus(5)) == Fit::kNever);
  CHECK(answer(gpus(4, *parse_yaml("chip: b"))) == Fit::kNever);
  CHECK(answer(gpus(2, *parse_yaml("chip: b"))) == Fit::kFree);
}

TEST_CASE_FIXTURE(Queues, "borrowing stays within what the cohort lends and the queue may take") {
  put(queue("q", flavor("a", "2"), "cohortName: c, "));
  put(reserving(queue("lender", flavor("a", "8, lendingLimit: 4"), "cohortName: c, "), 5));
  CHECK(answer(gpus(5)) == Fit::kBorrowed);
  CHECK(answer(gpus(6)) == Fit::kFull);
  CHECK(answer(gpus(7)) == Fit::kNever);
  put(queue("q", flavor("a", "2, borrowingLimit: 1"), "cohortName: c, "));
  CHECK(answer(gpus(4)) == Fit::kNever);
}

TEST_CASE_FIXTURE(Queues, "an offer counts at once, and not twice when the status catches up") {
  const Json cluster_queue = queue("q", flavor("a", "4"));
  put(cluster_queue);
  quota.assume({"ns", "w"}, "local", gpus(3), {});
  CHECK(answer(gpus(2)) == Fit::kFull);
  CHECK(quota.fit({"ns", "local"}, gpus(3), {"ns", "w"}).answer == Fit::kFree);

  put(reserving(cluster_queue, 3));
  CHECK(answer(gpus(1)) == Fit::kFree);
  quota.forget({"ns", "w"});
  CHECK(answer(gpus(4)) == Fit::kFree);
}

TEST_CASE_FIXTURE(Queues, "a status that still counts a copy of ours is not taken for another user") {
  const Json cluster_queue = queue("q", flavor("a", "4"));
  put(cluster_queue);
  quota.assume({"ns", "w"}, "local", gpus(3), {});
  quota.forget({"ns", "w"});
  put(reserving(cluster_queue, 3));
  CHECK(quota.prospect({"ns", "local"}, 0) == Prospect::kNone);
  put(reserving(cluster_queue, 2));
  CHECK(quota.prospect({"ns", "local"}, 0) == Prospect::kTurn);
}

TEST_CASE_FIXTURE(Queues, "a LocalQueue depends on its ClusterQueue, its flavors and its cohort") {
  put(queue("q", flavor("a", "2"), "cohortName: c, "));
  const auto affects = [&](const Json& object) {
    return quota.dependents_of(object).contains({"ns", "local"});
  };
  const auto named = [](const char* kind, const char* name) {
    return Json().set("kind", kind).set({"metadata", "name"}, name);
  };
  CHECK(affects(queue("q", "")));
  CHECK(affects(queue("peer", "", "cohortName: c, ")));
  CHECK(affects(named("Cohort", "c")));
  CHECK(affects(named("ResourceFlavor", "a")));
  CHECK_FALSE(affects(queue("other", "")));
  CHECK_FALSE(affects(named("Cohort", "d")));
  CHECK_FALSE(affects(named("ResourceFlavor", "b")));
}

TEST_CASE_FIXTURE(Queues, "a Cohort's lending limit does not bind its own queues") {
  put(queue("q", flavor("a", "0"), "cohortName: team, "));
  put(queue("team", flavor("a", "100, lendingLimit: 0"), "parentName: org, ").set("kind", "Cohort"));
  CHECK(answer(gpus(50)) == Fit::kBorrowed);
}

TEST_CASE_FIXTURE(Queues,
                  "an offer that is turned down holds its quota only until the status has caught up") {
  put(queue("q", flavor("a", "4")));
  quota.assume({"ns", "w"}, "local", gpus(4), {});
  quota.update_copy(
      {},
      kueue::Workload(*parse_yaml("{metadata: {namespace: ns, name: w}, "
                                  "status: {conditions: [{type: QuotaReserved, status: 'False'}]}}")),
      {});
  CHECK(answer(gpus(1)) == Fit::kFull);
  put(queue("q", flavor("a", "4")).set({"status", "pendingWorkloads"}, 1));
  CHECK(answer(gpus(4)) == Fit::kFree);
  CHECK(quota.fit({"ns", "local"}, gpus(5), {"ns", "w"}).answer == Fit::kNever);
}

TEST_CASE_FIXTURE(Queues, "a worker is not ruled out for what its Kueue may count in another way") {
  put(queue("q", flavor("a", "4")));
  const auto uncertain = [&](const Requests& requests) {
    return quota.fit({"ns", "local"}, requests).uncertain;
  };
  Requests requests = gpus(5);
  CHECK_FALSE(uncertain(requests));
  requests.has_node_affinity = true;
  CHECK_FALSE(uncertain(requests));
  put(queue("q", flavor("a", "4") + flavor("b", "2")));
  CHECK(uncertain(requests));
  CHECK(uncertain({{{{{"cpu", kube::kOne}}}}}));
  CHECK_FALSE(uncertain({{{{{"example.com/tpu", kube::kOne}}}}}));
}

}  // namespace
}  // namespace rayferry::dispatcher
