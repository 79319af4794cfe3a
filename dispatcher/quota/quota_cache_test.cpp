#include "dispatcher/quota/quota_cache.h"

#include <doctest/doctest.h>

#include "base/yaml.h"

namespace rayferry::dispatcher {
namespace {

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

Demand gpus(int count, Json node_selector = {}) {
  return {{{{{"gpu", count * kube::kOne}}, std::move(node_selector)}}};
}

struct Books {
  Books() {
    quota.set_readable(true);
    put(*parse_yaml("{kind: LocalQueue, metadata: {namespace: ns, name: local}, spec: {clusterQueue: q}}"));
  }
  void put(const Json& object) { quota.changed({}, object); }
  Room::Answer answer(const Demand& demand) const { return quota.room({"ns", "local"}, demand).answer; }

  Quota quota;
};

TEST_CASE_FIXTURE(Books, "a queue is free, full for now, or too small for ever") {
  put(reserving(queue("q", flavor("a", "8")), 6));
  CHECK(answer(gpus(2)) == Room::kFree);
  CHECK(answer(gpus(3)) == Room::kFull);
  CHECK(answer(gpus(9)) == Room::kNever);
  CHECK(quota.room({"ns", "other"}, gpus(1)).reason == "it has no LocalQueue ns/other");
  quota.set_readable(false);
  CHECK(answer(gpus(9)) == Room::kUnknown);
}

TEST_CASE_FIXTURE(Books, "a pod set takes one flavor, and only one whose nodes suit it") {
  put(queue("q", flavor("a", "4") + flavor("b", "2")));
  put(*parse_yaml("{kind: ResourceFlavor, metadata: {name: a}, spec: {nodeLabels: {chip: a}}}"));
  CHECK(answer(gpus(4)) == Room::kFree);
  CHECK(answer(gpus(5)) == Room::kNever);
  CHECK(answer(gpus(4, *parse_yaml("chip: b"))) == Room::kNever);
  CHECK(answer(gpus(2, *parse_yaml("chip: b"))) == Room::kFree);
}

TEST_CASE_FIXTURE(Books, "borrowing stays within what the cohort lends and the queue may take") {
  put(queue("q", flavor("a", "2"), "cohortName: c, "));
  put(reserving(queue("lender", flavor("a", "8, lendingLimit: 4"), "cohortName: c, "), 5));
  CHECK(answer(gpus(5)) == Room::kBorrowed);
  CHECK(answer(gpus(6)) == Room::kFull);
  CHECK(answer(gpus(7)) == Room::kNever);
  put(queue("q", flavor("a", "2, borrowingLimit: 1"), "cohortName: c, "));
  CHECK(answer(gpus(4)) == Room::kNever);
}

TEST_CASE_FIXTURE(Books, "an offer counts at once, and not twice when the status catches up") {
  const Json cluster_queue = queue("q", flavor("a", "4"));
  put(cluster_queue);
  quota.expect({"ns", "w"}, "local", gpus(3), {});
  CHECK(answer(gpus(2)) == Room::kFull);
  CHECK(quota.room({"ns", "local"}, gpus(3), {"ns", "w"}).answer == Room::kFree);

  put(reserving(cluster_queue, 3));
  CHECK(answer(gpus(1)) == Room::kFree);
  quota.cancel({"ns", "w"});
  CHECK(answer(gpus(4)) == Room::kFree);
}

TEST_CASE_FIXTURE(Books, "a Cohort's lending limit does not bind its own queues") {
  put(queue("q", flavor("a", "0"), "cohortName: team, "));
  put(queue("team", flavor("a", "100, lendingLimit: 0"), "parentName: org, ").set("kind", "Cohort"));
  CHECK(answer(gpus(50)) == Room::kBorrowed);
}

TEST_CASE_FIXTURE(Books, "a declined offer holds its room only until the status has caught up") {
  put(queue("q", flavor("a", "4")));
  quota.expect({"ns", "w"}, "local", gpus(4), {});
  quota.copy_changed({},
                     *parse_yaml("{metadata: {namespace: ns, name: w}, "
                                 "status: {conditions: [{type: QuotaReserved, status: 'False'}]}}"),
                     {});
  CHECK(answer(gpus(1)) == Room::kFull);
  put(queue("q", flavor("a", "4")).set({"status", "pendingWorkloads"}, 1));
  CHECK(answer(gpus(4)) == Room::kFree);
  CHECK(quota.room({"ns", "local"}, gpus(5), {"ns", "w"}).answer == Room::kNever);
}

TEST_CASE_FIXTURE(Books, "a worker is not ruled out for what its Kueue may count in another way") {
  put(queue("q", flavor("a", "4")));
  const auto unsure = [&](const Demand& demand) { return quota.room({"ns", "local"}, demand).unsure; };
  Demand demand = gpus(5);
  CHECK_FALSE(unsure(demand));
  demand.has_affinity = true;
  CHECK_FALSE(unsure(demand));
  put(queue("q", flavor("a", "4") + flavor("b", "2")));
  CHECK(unsure(demand));
  CHECK(unsure({{{{{"cpu", kube::kOne}}}}}));
  CHECK_FALSE(unsure({{{{{"example.com/tpu", kube::kOne}}}}}));
}

}  // namespace
}  // namespace rayferry::dispatcher
