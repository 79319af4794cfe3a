#include "e2e/simulation/fixture.h"

// With `quotaManagement: Automated`, the manager's quota follows the workers'.
namespace rayferry::simulation {
namespace {

struct Automated : Fixture {
  Automated() : Fixture({.workers = {{"w1", {.gpu = "8"}}, {"w2", {.gpu = "4"}}}}) {
    clock.advance(5s);
    REQUIRE(gpus() == "0");
    patch(kManager, manager().get(kueue::kMultiKueueConfigs, {"", kQueue}),
          Json().set({"spec", "quotaManagement"}, "Automated"));
    await([&] { return gpus() == "12"; }, 5s);
  }

  Json queue(const std::string& on = kManager) const {
    return cluster(on).get(kueue::kClusterQueues, {"", kQueue});
  }
  Json quota(std::size_t flavor = 0) const {
    return queue()["spec"]["resourceGroups"].item(0)["flavors"].item(flavor)["resources"].find("name",
                                                                                               fakes::kGpu);
  }
  std::string gpus(std::size_t flavor = 0) const { return quota(flavor)["nominalQuota"].str(); }
  Json condition() const { return kube::condition(queue(), kueue::kQuotaAutomation); }

  void edit_flavors(const std::string& on, const std::function<void(std::vector<Json>&)>& edit) {
    Json spec = queue(on)["spec"];
    edit(spec.edit("resourceGroups").edit_items()[0].edit("flavors").edit_items());
    REQUIRE(patch(on, queue(on), Json().set("spec", spec)).ok());
    clock.advance(5s);
  }
  void add_flavor(const std::string& on, const std::string& name, const std::string& gpus,
                  const Json& labels = {}) {
    cluster(on).put(kueue::kResourceFlavors, fakes::resource_flavor(name, labels));
    edit_flavors(on, [&](std::vector<Json>& flavors) {
      flavors.push_back(fakes::cluster_queue({.flavor = name, .gpu = gpus})["spec"]["resourceGroups"]
                            .item(0)["flavors"]
                            .item(0));
    });
  }
  void set_gpu_field(const std::string& on, const char* field, const char* value) {
    edit_flavors(on, [&](std::vector<Json>& flavors) {
      flavors[0].edit("resources").edit_items()[2].set(field, value);
    });
  }
};

TEST_CASE("automated quota is the workers' sum, by flavor wherever the manager has several") {
  Automated f;
  const Json h100 = Json().set("gpu", "h100");
  f.add_flavor("w1", "h100", "2", h100);
  f.add_flavor("w2", "hopper", "1", h100);
  CHECK(f.gpus() == "15");
  f.add_flavor(kManager, "h100", "0", h100);
  CHECK(f.gpus(0) == "12");
  CHECK(f.gpus(1) == "3");
  f.add_flavor("w2", "b200", "5");
  CHECK(f.gpus(0) == "12");
  CHECK(f.condition()["status"] == "True");
  CHECK(contains(f.condition()["message"].str(), "nvidia.com/gpu in flavor b200"));
}

TEST_CASE("automated quota keeps its limits, and is put right after an edit until it is switched off") {
  Automated f;
  f.set_gpu_field(kManager, "borrowingLimit", "3");
  f.set_gpu_field(kManager, "lendingLimit", "6");
  f.set_gpu_field(kManager, "nominalQuota", "99");
  CHECK(f.gpus() == "12");
  f.set_gpu_field("w1", "nominalQuota", "1");
  CHECK(
      f.quota() ==
      R"({"name": "nvidia.com/gpu", "nominalQuota": "6", "borrowingLimit": "3", "lendingLimit": "6"})"_json);

  f.patch(kManager, f.manager().get(kueue::kMultiKueueConfigs, {"", kQueue}),
          Json().set({"spec", "quotaManagement"}, "Manual"));
  f.set_gpu_field(kManager, "nominalQuota", "99");
  CHECK(f.gpus() == "99");
  CHECK(f.condition()["reason"] == "NotRequested");
}

TEST_CASE("automated quota falls in no short outage, even across a restart, but does in a long one") {
  Automated f;
  f.cut_off("w1");
  f.clock.advance(5min);
  f.stop_rayferry();
  f.start();
  f.cut_off("w1");
  f.clock.advance(10min);
  CHECK(f.gpus() == "12");
  f.set_gpu_field("w2", "nominalQuota", "13");
  CHECK(f.gpus() == "13");
  f.set_gpu_field("w2", "nominalQuota", "4");
  f.await([&] { return f.gpus() == "4"; }, 7min);
  f.reconnect("w1");
  f.await([&] { return f.gpus() == "12"; }, 1min);
}

TEST_CASE("automated quota leaves room for the jobs that are stranded on a worker, until that is abandoned") {
  Automated f;
  f.run(fakes::ray_job({.gpus = 8}));
  f.cut_off("w1");
  f.clock.advance(20min);
  CHECK(f.gpus() == "12");
  f.annotate_entry("w1", dispatcher::kOutOfService, "true");
  f.await([&] { return f.gpus() == "4"; }, 5s);
}

TEST_CASE("automated quota leaves room for stranded jobs when a standby takes over") {
  Automated f;
  f.run(fakes::ray_job({.gpus = 8}));
  f.start().network.set_faults("w1", {.partition = memory::Partition::kRefused});
  f.cut_off("w1");
  f.clock.advance(20min);
  f.stop_rayferry();
  f.clock.advance(5min);
  CHECK(f.gpus() == "12");
}

}  // namespace
}  // namespace rayferry::simulation
