#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"
#include "testing/dice.h"

// The program behind hack/soak.
namespace rayferry::scenarios {
namespace {

using proxy::Fault;

constexpr int kMaxUnfinished = 40;
constexpr Duration kLongestStandstill = 5min;

std::int64_t setting(const char* name, std::int64_t otherwise) {
  return parse_integer(fleet::env(name)).value_or(otherwise);
}

// Spoils one request in ten, and about once a second cuts a link or kills the controller.
class FaultInjector {
 public:
  FaultInjector(Scenario& s, Dice& dice)
      : s_(s), dice_(dice), proxies_{&s.proxy(s.manager), &s.proxy(s.w1), &s.proxy(s.w2)} {
    for (proxy::FaultProxy* proxy : proxies_)
      proxy->set_rule([this](const http::Request&) { return fault(); });
    strike_later();
  }
  FaultInjector(const FaultInjector&) = delete;
  FaultInjector& operator=(const FaultInjector&) = delete;
  ~FaultInjector() {
    for (proxy::FaultProxy* proxy : proxies_) {
      proxy->set_rule(nullptr);
      proxy->up();
    }
  }

  std::string summary() const {
    return fmt::format("{} kills, {} cuts, {} spoiled requests", kills_, cuts_, spoiled_);
  }

 private:
  Duration up_to(Duration limit) { return limit * static_cast<int>(dice_.below(1000)) / 1000; }

  Fault fault() {
    if (dice_.below(10) != 0) return Fault::pass();
    ++spoiled_;
    const Fault faults[] = {Fault::drop_reply(),     Fault::drop_reply(), Fault::drop_request(),
                            Fault::delay(up_to(2s)), Fault::stall(),      Fault::answer(429),
                            Fault::answer(500)};
    return faults[dice_.below(std::size(faults))];
  }

  void strike_later() {
    timer_ = fleet::loop().after(up_to(2s), [this] {
      for (proxy::FaultProxy* proxy : proxies_) proxy->up();
      if (dice_.below(4) == 0) {
        ++kills_;
        s_.rayferry.kill();
        lease_freeing_ = s_.manager.api().send(free_lease(), [](const kube::Reply&) {});
        s_.rayferry.start();
      } else {
        ++cuts_;
        proxy::FaultProxy& proxy = *proxies_[dice_.below(proxies_.size())];
        dice_.below(3) == 0 ? proxy.down() : proxy.cut_all_connections();
      }
      strike_later();
    });
  }

  Scenario& s_;
  Dice& dice_;
  std::vector<proxy::FaultProxy*> proxies_;
  Handle timer_, lease_freeing_;
  int kills_ = 0, cuts_ = 0, spoiled_ = 0;
};

// One job in four fails, and one in three deletes its own copy when it ends.
fakes::JobSpec random_job(int number, Dice& dice) {
  return {
      .name = fmt::format("job-{}", number),
      .cpu = dice.pick({"1", "1", "2", "4"}),
      .annotations = Json::object({{fakes::kRunFor, dice.pick({"1ms", "300ms", "1s", "3s"})},
                                   {fakes::kOutcome, dice.pick({"succeed", "succeed", "succeed", "fail"})},
                                   {fakes::kDeleteSelf, dice.pick({"true", "false", "false"})}})};
}

TEST_CASE(
    "under continual kills and link faults, each job starts once, ends with its result, and leaves nothing") {
  const auto total = setting("SOAK_JOBS", 500);
  Dice dice(setting("SOAK_SEED", 1));
  // The window is longer than any delay that FaultInjector causes.
  Scenario s({.w1 = {.cpu = "16"},
              .w2 = {.cpu = "32"},
              .proxied = {"manager", "w1", "w2"},
              .run = {.flags = {"--late-write-window", "10s", "--gc-interval", "5s"}}});
  const Instant start = fleet::loop().now();
  const auto finished = [&] {
    return std::ranges::count_if(s.manager.list(kueue::kWorkloads),
                                 [](const Json& workload) { return kube::is_true(workload, "Finished"); });
  };
  {
    FaultInjector injector(s, dice);
    int submitted = 0;
    for (std::int64_t done = 0; done < total;) {
      while (submitted < std::min(total, done + kMaxUnfinished)) s.submit(random_job(submitted++, dice));
      const auto goal = std::min(total, done + kMaxUnfinished / 4);
      fleet::await(
          "more jobs to finish",
          [&] {
            s.require_no_crash();
            return (done = finished()) >= goal;
          },
          kLongestStandstill);
      fmt::print("{} of {} finished; {}\n", done, total, injector.summary());
      std::fflush(stdout);
    }
  }
  EVENTUALLY(is_clean(s.w1) && is_clean(s.w2));
  EVENTUALLY(s.w1.list(adapter::kRayClusters).empty() && s.w2.list(adapter::kRayClusters).empty());

  std::map<std::string, int> starts;
  for (const fleet::Run& run : s.runs()) ++starts[kube::name(run.job)];
  const auto jobs = s.manager.list(adapter::kRayJobs);
  CHECK(std::ssize(jobs) == total);
  for (const Json& job : jobs) {
    INFO(kube::name(job));
    CHECK(starts[kube::name(job)] == 1);
    CHECK(job["status"]["jobStatus"].str() ==
          (kube::annotation(job, fakes::kOutcome) == "fail" ? "FAILED" : "SUCCEEDED"));
  }
  fmt::print("{} jobs, {} starts, in {}\n", jobs.size(), s.runs().size(),
             format_duration(std::chrono::round<std::chrono::seconds>(fleet::loop().now() - start)));
}

}  // namespace
}  // namespace rayferry::scenarios
