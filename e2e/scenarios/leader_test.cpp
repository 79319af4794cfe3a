#include <algorithm>

#include "e2e/harness/steps.h"

// Two controllers and one Lease.
namespace rayferry::scenarios {
namespace {

// The leader reaches the manager through a fault proxy, and the standby does not.
struct Pair : Scenario {
  Pair() : Scenario({.proxied = {"manager"}}) {
    first = holder();
    standby.start();
    job = submit();
    worker = &running(*this, job);
  }

  std::string holder() const { return system.get(kube::kLeases, "rayferry")["spec"]["holderIdentity"].str(); }

  void check_standby_carries_on() {
    finish(*worker, job);
    const Json next = submit({.name = "next", .annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(succeeded(*this, job) && succeeded(*this, next) && is_clean(w1) && is_clean(w2));
    CHECK(holder() != first);
    CHECK(runs().size() == 2);
  }

  const Cluster system = manager.in(fleet::kKueueNamespace);
  Controller& standby = add_controller({.kubeconfig_file = manager_kubeconfig(manager, manager.server())});
  std::string first;
  Json job;
  const Cluster* worker = nullptr;
};

TEST_SUITE("local") {
  TEST_CASE("a leader that stops cleanly frees the Lease for the standby") {
    Pair s;
    CHECK(s.holder() == s.first);
    CHECK(s.rayferry.stop() == 0);
    CHECK(s.holder() != s.first);
    s.check_standby_carries_on();
  }

  TEST_CASE("a standby takes over from a leader that has crashed, and not before the Lease ends") {
    Pair s;
    s.rayferry.kill();
    const Json last = s.system.get(kube::kLeases, "rayferry")["spec"];
    s.check_standby_carries_on();

    const Json now = s.system.get(kube::kLeases, "rayferry")["spec"];
    const auto time = [](const Json& text) { return parse_time(text.str()).value(); };
    CHECK(time(now["acquireTime"]) - time(last["renewTime"]) >=
          std::chrono::seconds(last["leaseDurationSeconds"].integer()));
  }

  TEST_CASE("a leader that wakes up after its Lease has ended writes nothing") {
    Pair s;
    s.rayferry.signal(SIGSTOP);
    // The stopped leader will wake up to events that call for writes.
    s.check_standby_carries_on();
    const auto before = writes(s, s.manager);
    const std::size_t woken = s.proxy(s.manager).seen().size();
    s.rayferry.signal(SIGCONT);

    EVENTUALLY(s.proxy(s.manager).seen().size() > woken);
    const Json last = s.submit({.name = "last", .annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(completed(s, last) && is_clean(s.w1) && is_clean(s.w2));
    CHECK(writes(s, s.manager) == before);
    CHECK(s.runs().size() == 3);
  }

  TEST_CASE("a leader that finds another name in the Lease stops writing, and leads again once it is free") {
    Scenario s({.proxied = {"manager"}});
    const Cluster system = s.manager.in(fleet::kKueueNamespace);
    const auto reads_of_lease = [&] {
      return std::ranges::count_if(s.proxy(s.manager).seen(), [](const proxy::Seen& seen) {
        return seen.request.method == "GET" && contains(seen.request.target, "/leases/rayferry");
      });
    };
    const auto await_next_look = [&] {
      const auto before = reads_of_lease();
      EVENTUALLY(reads_of_lease() > before);
    };
    system.patch(kube::kLeases, "rayferry",
                 R"({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}})"_json);
    await_next_look();

    const Json job = s.submit();
    EVENTUALLY(kube::is_true(s.workload(job), "QuotaReserved"));
    await_next_look();
    CHECK(writes(s, s.manager).empty());
    system.patch(kube::kLeases, "rayferry", R"({"spec": {"holderIdentity": ""}})"_json);
    running(s, job);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
