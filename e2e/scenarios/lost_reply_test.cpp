#include <algorithm>
#include <set>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// Each write of the protocol meets a fault. Every write has a job of its own, which bears its name.
namespace rayferry::scenarios {
namespace {

using proxy::Fault;

enum class Life {
  kPlain,
  kEvicted,  // The manager takes its quota away, and gives it back.
  kDeleted,  // Its copy is deleted on the worker.
};

struct Write {
  std::string job;
  Life life;
  std::string cluster, method, path, body;  // A request need only contain the path and the body.

  bool matches(const std::string& to, const http::Request& request) const {
    return to == cluster && request.method == method && contains(request.target, path) &&
           contains(request.body, body) && contains(request.target + request.body, "-" + job + "-x");
  }
};

// Only w1 has room, so the offer to w2 is withdrawn.
const std::vector<Write> kWrites{
    {"nominate", Life::kPlain, "manager", "PATCH", "/workloads/", R"("nominatedClusterNames":[)"},
    {"offer", Life::kPlain, "w1", "POST", "/workloads", ""},
    {"record", Life::kPlain, "manager", "PATCH", "/rayjobs/", "rayferry.io/attempt"},
    {"admit", Life::kPlain, "manager", "PATCH", "/workloads/", R"("Ready")"},
    {"withdraw", Life::kPlain, "w2", "DELETE", "/workloads/", ""},
    {"start", Life::kPlain, "w1", "POST", "/rayjobs", ""},
    {"mirror", Life::kPlain, "manager", "PATCH", "/rayjobs/", "RUNNING"},
    {"result", Life::kPlain, "manager", "PATCH", "/rayjobs/", "Complete"},
    {"remove", Life::kEvicted, "w1", "DELETE", "/rayjobs/", ""},
    {"release", Life::kPlain, "w1", "PATCH", "/rayjobs/", "finalizers"},
    {"vacate", Life::kPlain, "w1", "DELETE", "/workloads/", ""},
    {"end", Life::kEvicted, "manager", "PATCH", "/rayjobs/", "ending"},
    {"stop", Life::kEvicted, "w1", "PATCH", "/workloads/", "DeactivationTarget"},
    {"unname", Life::kEvicted, "manager", "PATCH", "/workloads/", R"("clusterName":null)"},
    {"close", Life::kEvicted, "manager", "PATCH", "/rayjobs/", "rayferry.io/past-attempts"},
    {"retry", Life::kDeleted, "manager", "PATCH", "/workloads/", R"("Retry")"},
};

class FaultMatrix {
 public:
  // The first request that is one of the writes meets `fault`.
  explicit FaultMatrix(const Fault& fault) {
    for (const Cluster* cluster : {&s.manager, &s.w1, &s.w2}) {
      s.proxy(*cluster).set_rule([this, fault, name = cluster->name()](const http::Request& request) {
        const auto write =
            std::ranges::find_if(kWrites, [&](const Write& w) { return w.matches(name, request); });
        return write != kWrites.end() && met_.insert(write->job).second ? fault : Fault::pass();
      });
    }
  }

  // Takes all jobs through their lives side by side. `after_fault` is called soon after each fault.
  void run(std::function<void()> after_fault = [] {}) {
    after_fault_ = std::move(after_fault);
    for (const Write& write : kWrites)
      jobs_.emplace_back(write, s.submit({.name = "at-" + write.job + "-x"}));
    await_each([&](Life, const Json& job) { return on(s.manager, job)["status"]["jobStatus"] == "RUNNING"; });
    interrupt();
    await_each([&](Life life, const Json& job) { return s.starts(job) == expected_starts(life); });
    for (const auto& [write, job] : jobs_) finish(s.w1, job);
    await_each([&](Life, const Json& job) { return completed(s, job) && is_clean(s.w1) && is_clean(s.w2); });

    s.settle();
    for (const auto& [write, job] : jobs_) {
      const std::string name = write.job;
      INFO(name);
      CHECK(met_.contains(name));
      CHECK(s.starts(job) == expected_starts(write.life));
    }
    CHECK(std::ranges::none_of(s.runs(), &fleet::Run::overlapped));
  }

  // Offers go to both workers at once, so that the withdrawal of one is among the writes.
  Scenario s{all_at_once({.w2 = {.cpu = "0"},
                          .proxied = {"manager", "w1", "w2"},
                          .run = {.flags = {"--late-write-window", "1s", "--gc-interval", "1s"}}})};

 private:
  static std::string expected_starts(Life life) { return life == Life::kPlain ? "w1" : "w1 w1"; }

  void interrupt() {
    const auto activate = [&](bool active) {
      for (const auto& [write, job] : jobs_) {
        if (write.life != Life::kEvicted) continue;
        s.manager.patch(kueue::kWorkloads, kube::name(s.workload(job)),
                        Json().set({"spec", "active"}, active));
      }
    };
    for (const auto& [write, job] : jobs_) {
      if (write.life == Life::kDeleted) s.w1.remove(adapter::kRayJobs, kube::name(job));
    }
    activate(false);
    await_each([&](Life life, const Json& job) {
      return life != Life::kEvicted || !kube::is_true(s.workload(job), "QuotaReserved");
    });
    activate(true);
  }

  void await_each(const std::function<bool(Life, const Json& job)>& holds) {
    for (const auto& [write, job] : jobs_) {
      const std::string name = write.job;
      INFO(name);
      REQUIRE(eventually([&, &write = write, &job = job] {
        if (std::exchange(answered_, met_.size()) != met_.size()) after_fault_();
        return holds(write.life, job);
      }));
    }
  }

  std::vector<std::pair<Write, Json>> jobs_;
  std::set<std::string> met_;
  std::size_t answered_ = 0;
  std::function<void()> after_fault_;
};

TEST_SUITE("local") {
  TEST_CASE("a lost reply to any write of the protocol changes nothing") {
    FaultMatrix(Fault::drop_reply()).run();
  }

  TEST_CASE("a write of the protocol whose request is lost is sent again") {
    FaultMatrix(Fault::drop_request()).run();
  }

  TEST_CASE("killing rayferry during any write of the protocol changes nothing") {
    FaultMatrix matrix(Fault::delay());
    Scenario& s = matrix.s;
    matrix.run([&] {
      s.crash();
      for (const Cluster* cluster : {&s.manager, &s.w1, &s.w2}) s.proxy(*cluster).release_delayed();
      s.rayferry.start();
    });
  }

  // Only a record that is known to be stored may be followed by a job copy, so the third gets its reply.
  TEST_CASE("a lost reply to nearly every write still lets a job run once") {
    int records = 0;
    Scenario s(
        {.workers = {"w1"}, .proxied = {"manager", "w1"}, .run = {.flags = {"--late-write-window", "1s"}}});
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      s.proxy(*cluster).set_rule([&records](const http::Request& request) {
        const bool spared = contains(request.body, R"("rayferry.io/attempt":)") && ++records == 3;
        const bool is_election = contains(request.target, "/leases");
        return request.method == "GET" || spared || is_election ? Fault::pass() : Fault::drop_reply();
      });
    }
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "succeed")});

    EVENTUALLY(completed(s, job) && is_clean(s.w1));
    s.settle();
    CHECK(s.starts(job) == "w1");
  }

  TEST_CASE("a lost reply to a create that arrives after its job has finished does not start it again") {
    Scenario s({.workers = {"w1"}, .proxied = {"w1"}});
    bool held = false;
    s.proxy(s.w1).set_rule([&](const http::Request& request) {
      const bool starts = request.method == "POST" && contains(request.target, "/rayjobs");
      return starts && !contains(request.target, "dryRun") && !std::exchange(held, true) ? Fault::delay()
                                                                                         : Fault::pass();
    });
    const Json job = s.submit({.annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(held);
    s.proxy(s.w1).cut_all_connections();
    EVENTUALLY(completed(s, job));
    s.settle();

    s.proxy(s.w1).release_delayed();
    const auto& seen = s.proxy(s.w1).seen();
    const auto late = std::ranges::find(seen, Fault::Kind::kDelay, &proxy::Seen::fault) - seen.begin();
    EVENTUALLY(seen[late].status != 0);
    CHECK(seen[late].status == 409);
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
