#include "kube/client/election.h"

#include <doctest/doctest.h>

#include <deque>

#include "base/log.h"
#include "testing/memory/network.h"
#include "testing/virtual_clock.h"

namespace rayferry::kube {
namespace {

const Key kLease{"default", "rayferry"};

struct Candidate {
  Candidate(memory::Fabric& fabric, const std::string& name)
      : network(fabric, name), api(fabric.clock(), network.client("cluster")) {
    election.emplace(api,
                     ElectionOptions{kLease, name, [this](bool leading) { changes.push_back(leading); }});
  }
  bool leading() const { return election && election->leading(); }
  void suffer(const memory::Faults& faults) { network.set_faults("cluster", faults); }

  memory::Network network;
  Api api;
  std::vector<bool> changes;
  std::optional<Election> election;
};

struct Campaign {
  explicit Campaign(std::uint64_t seed = 1) : clock(seed) {
    log::redirect([](std::string_view) {});
    REQUIRE(wait_for(first, 1s));
    second.emplace(fabric, "second");
    run(1min);
  }
  ~Campaign() { log::redirect(nullptr); }

  bool run(
      Duration span, const std::function<bool()>& done = [] { return false; }) {
    return clock.run_until(
        [&] {
          if (first.leading() && second && second->leading()) FAIL("two leaders");
          return done();
        },
        span);
  }
  bool wait_for(const Candidate& candidate, Duration limit) {
    return run(limit, [&] { return candidate.leading(); });
  }

  VirtualClock clock;
  memory::Fabric fabric{clock};
  memory::ApiServer& cluster = fabric.add({});
  Candidate first{fabric, "first"};
  std::optional<Candidate> second;
};

TEST_CASE_FIXTURE(Campaign, "a healthy leader stays") {
  run(20min);
  CHECK(first.changes == std::vector{true});
  CHECK(second->changes.empty());
}

TEST_CASE_FIXTURE(Campaign, "a standby takes over at once from a leader that resigns") {
  bool resigned = false;
  first.election->resign([&] { resigned = true; });
  CHECK_FALSE(first.leading());
  CHECK(wait_for(*second, 100ms));
  CHECK(resigned);
  CHECK(cluster.get(kLeases, kLease)["spec"]["leaseTransitions"] == 1);
  second->election.reset();
  CHECK_FALSE(wait_for(first, 1min));
}

TEST_CASE_FIXTURE(Campaign, "a standby takes over within 20 seconds of a crash") {
  SUBCASE("with a watch") {}
  SUBCASE("with a watch that has gone silent") { second->suffer({.half_open = 1}); }
  run(11s);
  first.election.reset();
  CHECK(wait_for(*second, 20s));
}

TEST_CASE_FIXTURE(Campaign, "a leader that is cut off steps down first, and campaigns again") {
  first.suffer({.partition = memory::Partition::kSilent});
  run(10s);
  CHECK(first.changes == std::vector{true, false});
  CHECK(wait_for(*second, 10s));
  first.suffer({});
  second->election.reset();
  CHECK(wait_for(first, 1min));
}

TEST_CASE_FIXTURE(Campaign, "a paused leader knows it before any timer fires") {
  clock.skip(10s);
  CHECK_FALSE(first.leading());
}

TEST_CASE_FIXTURE(Campaign, "one lost reply does not cost the lead") {
  int renewals = 0;
  first.suffer({.script = [&](const http::Request&) {
    return renewals++ == 0 ? memory::Fate::kLostReply : memory::Fate::kServed;
  }});
  run(1min);
  CHECK(first.changes == std::vector{true});
}

TEST_CASE_FIXTURE(Campaign, "deleting the Lease makes no second leader") {
  cluster.perform(remove(kLeases, cluster.get(kLeases, kLease)));
  run(1min);
  CHECK(first.changes == std::vector{true});
}

TEST_CASE_FIXTURE(Campaign, "resigning ends in time without a server") {
  first.suffer({.partition = memory::Partition::kSilent});
  bool resigned = false;
  first.election->resign([&] { resigned = true; });
  CHECK(run(2s, [&] { return resigned; }));
}

TEST_CASE("under faults there is never more than one leader, and one once they stop") {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    Campaign campaign(seed);
    for (const double chance : {0.05, 0.0}) {
      campaign.first.suffer(memory::all_faults(chance));
      campaign.second->suffer(memory::all_faults(chance));
      campaign.run(5min);
    }
    CHECK(campaign.first.leading() != campaign.second->leading());
  }
}

}  // namespace
}  // namespace rayferry::kube
