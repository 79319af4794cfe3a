#include "dispatcher/placement/pending_queue.h"

#include <doctest/doctest.h>

#include <random>

#include "base/yaml.h"

namespace rayferry::dispatcher {
namespace {

struct Backlog {
  Backlog() {
    worker.quota.set_synced(true);
    worker.quota.update_queue(
        {},
        *parse_yaml("{kind: LocalQueue, metadata: {namespace: ns, name: local}, spec: {clusterQueue: q}}"));
  }
  static ObjectRef ref(int number) { return {"RayJob", {"ns", std::to_string(number)}}; }
  // A lower number stands for an older job.
  static Rank rank(int number, int priority = 0) { return {-priority, WallTime(number * 1s)}; }
  static PendingEntry entry(int cpus, int gpus, int priority = 0, const std::string& on = "w1") {
    const kueue::Requests requests{{{{{"cpu", cpus * kube::kOne}, {"gpu", gpus * kube::kOne}}}}, priority};
    return {{"ns", "local"}, requests, {on}, {Prospect::kNone}};
  }
  void add(int number, int cpus, int gpus, int priority = 0) {
    pending.update(ref(number), rank(number, priority), entry(cpus, gpus, priority));
  }
  void free(int cpus, int gpus, const std::string& strategy = "BestEffortFIFO") {
    worker.quota.update_queue(
        {}, *parse_yaml(fmt::format(
                "{{kind: ClusterQueue, metadata: {{name: q}}, spec: {{queueingStrategy: {}, "
                "resourceGroups: [{{coveredResources: [cpu, gpu], flavors: [{{name: a, resources: "
                "[{{name: cpu, nominalQuota: {}}}, {{name: gpu, nominalQuota: {}}}]}}]}}]}}}}",
                strategy, cpus, gpus)));
    pending.on_quota_freed(worker);
  }
  std::string next(std::optional<Rank> limit = {}) {
    pending.enqueue_next(limit);
    return join(std::exchange(enqueued, {}), " ");
  }

  Cluster worker{.name = "w1", .health = {Health::kActive}};
  std::vector<std::string> enqueued;
  PendingQueue pending{[this](const ObjectRef& job) { enqueued.push_back(job.key.name); }};
};

TEST_CASE_FIXTURE(Backlog, "room goes to one job at a time, by rank, among those that fit") {
  add(1, 9, 1);
  add(2, 2, 1);
  add(3, 3, 1);
  add(4, 1, 1, 5);
  CHECK(next().empty());
  free(4, 4);
  CHECK(next(rank(0, 6)).empty());
  CHECK(next() == "4");
  CHECK(next() == "2");
  free(0, 0);
  CHECK(next().empty());
}

TEST_CASE_FIXTURE(Backlog, "only the first of like jobs is enqueued, and the next once that has left") {
  for (const int number : {1, 2, 3}) add(number, 1, 1);
  free(1, 1);
  CHECK(next() == "1");
  pending.update(ref(1), {}, std::nullopt);
  CHECK(next() == "2");
  CHECK(next().empty());
}

TEST_CASE_FIXTURE(Backlog, "the index finds the job that a search of every job would") {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  std::map<Rank, std::array<int, 3>> all;
  for (int number = 0; number < 600; ++number) {
    for (const int job : {2 * number, 2 * number + 1}) {
      const int cpus = up_to(30), gpus = up_to(30), priority = up_to(3);
      add(job, cpus, gpus, priority);
      all[rank(job, priority)] = {job, cpus, gpus};
    }
    const int cpus = up_to(20), gpus = up_to(20);
    enqueued.clear();
    free(cpus, gpus);
    const auto first = std::ranges::find_if(
        all, [&](const auto& one) { return one.second[1] <= cpus && one.second[2] <= gpus; });
    REQUIRE(next() == (first == all.end() ? "" : std::to_string(first->second[0])));
    if (first != all.end()) pending.update(ref(all.extract(first).mapped()[0]), {}, std::nullopt);
  }
}

TEST_CASE_FIXTURE(Backlog,
                  "a job is outranked only by one of higher priority that waits for the same worker") {
  add(1, 1, 1, 5);
  CHECK(pending.standing(ref(2), rank(2, 1), entry(1, 1, 1)).is_outranked);
  CHECK_FALSE(pending.standing(ref(2), rank(2, 1), entry(1, 1, 1, "w2")).is_outranked);
  CHECK_FALSE(pending.standing(ref(2), rank(2, 6), entry(2, 1, 6)).is_outranked);
  PendingEntry equal = entry(2, 1, 5);
  equal.queue.name = "other";
  CHECK_FALSE(pending.standing(ref(2), rank(2, 5), equal).is_outranked);
}

TEST_CASE_FIXTURE(Backlog, "only the jobs in front hear that an offer could gain something, and only once") {
  for (int number = 1; number <= 100; ++number) add(number, number, number < 50 ? 4 : 1);
  add(101, 1, 4);
  const auto is_in_front = [&](int number, int cpus, int gpus) {
    return pending.standing(ref(number), rank(number), entry(cpus, gpus)).is_in_front;
  };
  free(0, 0, "StrictFIFO");
  CHECK(std::exchange(enqueued, {}).size() == 17);
  CHECK(is_in_front(16, 16, 4));
  CHECK(is_in_front(50, 50, 1));
  CHECK_FALSE(is_in_front(17, 17, 4));
  CHECK_FALSE(is_in_front(101, 1, 4));
  free(0, 0, "StrictFIFO");
  CHECK(next().empty());
  for (const int number : {3, 50}) pending.update(ref(number), {}, std::nullopt);
  CHECK(next() == "17 51");
}

TEST_CASE_FIXTURE(
    Backlog, "after a change in the fleet, jobs are refreshed a few at a time, but get new room at once") {
  for (int number = 1; number <= 5; ++number)
    pending.update(ref(number), rank(number), entry(10 - number, 1, 0, "w2"));
  free(5, 1);
  CHECK(next().empty());

  pending.set_fleet_state(1);
  CHECK(pending.refresh(2));
  CHECK(next() == "1 2");
  pending.on_quota_freed(worker);
  CHECK(next() == "5");

  pending.update(ref(2), rank(2), entry(8, 1, 0, "w2"));
  pending.set_fleet_state(0);
  CHECK(pending.refresh(5));
  CHECK(next() == "2");
}

TEST_CASE_FIXTURE(Backlog, "an idle worker that stale jobs may not use is tried for only one of them") {
  for (int number = 1; number <= 5; ++number)
    pending.update(ref(number), rank(number), entry(number, 1, 0, "w2"));
  pending.set_fleet_state(1);
  free(9, 9);
  CHECK(next() == "1");
  pending.update(ref(1), rank(1), entry(1, 1, 0, "w2"));
  CHECK(next().empty());
}

}  // namespace
}  // namespace rayferry::dispatcher
