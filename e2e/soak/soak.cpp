#include <fmt/core.h>

#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"
#include "testing/dice.h"

// The program behind hack/soak.
namespace rayferry::scenarios {
namespace {

using relay::Fault;

constexpr int kMostUnfinished = 40;
constexpr Duration kLongestStandstill = 5min;

std::int64_t setting(const char* name, std::int64_t otherwise) {
  return parse_integer(fleet::env(name)).value_or(otherwise);
}

// Spoils one request in ten, and about once a second cuts a link or kills the controller.
class Havoc {
 public:
  Havoc(Scenario& s, Dice& dice)
      : s_(s), dice_(dice), relays_{&s.relay(s.manager), &s.relay(s.w1), &s.relay(s.w2)} {
    for (relay::Relay* relay : relays_) relay->set_rule([this](const http::Request&) { return fault(); });
    strike_later();
  }
  Havoc(const Havoc&) = delete;
  Havoc& operator=(const Havoc&) = delete;
  ~Havoc() {
    for (relay::Relay* relay : relays_) {
      relay->set_rule(nullptr);
      relay->up();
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
      for (relay::Relay* relay : relays_) relay->up();
      if (dice_.below(4) == 0) {
        ++kills_;
        s_.rayferry.kill();
        s_.rayferry.start();
      } else {
        ++cuts_;
        relay::Relay& relay = *relays_[dice_.below(relays_.size())];
        dice_.below(3) == 0 ? relay.down() : relay.cut_all_connections();
      }
      strike_later();
    });
  }

  Scenario& s_;
  Dice& dice_;
  std::vector<relay::Relay*> relays_;
  Handle timer_;
  int kills_ = 0, cuts_ = 0, spoiled_ = 0;
};

// One in four fails, and one in three deletes its own copy when it ends.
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
  // The window is longer than any delay that Havoc causes.
  Scenario s(ranked({.w1 = {.cpu = "16"},
                     .w2 = {.cpu = "32"},
                     .relayed = {"manager", "w1", "w2"},
                     .run = {.flags = {"--late-write-window", "10s", "--gc-interval", "5s"}}}));
  const Instant start = fleet::loop().now();
  const auto finished = [&] {
    return std::ranges::count_if(s.manager.list(kueue::kWorkloads),
                                 [](const Json& workload) { return kube::is_true(workload, "Finished"); });
  };
  {
    Havoc havoc(s, dice);
    int submitted = 0;
    for (std::int64_t done = 0; done < total;) {
      while (submitted < std::min(total, done + kMostUnfinished)) s.submit(random_job(submitted++, dice));
      const auto goal = std::min(total, done + kMostUnfinished / 4);
      fleet::await(
          "more jobs to finish",
          [&] {
            s.require_no_crash();
            return (done = finished()) >= goal;
          },
          kLongestStandstill);
      fmt::print("{} of {} finished; {}\n", done, total, havoc.summary());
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
