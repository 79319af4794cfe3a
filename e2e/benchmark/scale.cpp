#include <fmt/core.h>
#include <unistd.h>

#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/memory_fleet.h"
#include "e2e/benchmark/parts.h"
#include "e2e/benchmark/work.h"
#include "e2e/harness/fleet/fleet.h"
#include "e2e/harness/fleet/wait.h"
#include "kueue/names.h"

namespace rayferry::benchmark {
namespace {

using fleet::loop;
using Conduct = MemoryFleet::Conduct;

constexpr int kBurst = 1000;
constexpr int kJobsPerTurn = 10;
constexpr Duration kProbeInterval = 10ms;
constexpr Duration kTimeToGiveBack = 12s;
constexpr int kUnrelatedChanges = 20;
constexpr Duration kSteadyInterval = 40ms;  // A job ends this often.
constexpr Duration kTroubleTime = 3s;
constexpr Duration kTroubleInterval = 5ms;  // A job arrives this often.

// Calls `step` again and again while it lives.
class Repeater {
 public:
  Repeater(Duration interval, std::function<void()> step) : interval_(interval), step_(std::move(step)) {
    run();
  }

 private:
  void run() {
    timer_ = loop().after(interval_, [this] { run(); });
    step_();
  }

  Duration interval_;
  std::function<void()> step_;
  Handle timer_;
};

class Trial {
 public:
  // The workers together have room for a burst, and a fifth more.
  Trial(int workers, int jobs)
      : workers_(workers),
        jobs_(jobs),
        burst_(std::min(jobs, kBurst)),
        fleet_(workers, burst_ * 6 / 5 / workers + 1) {}

  Json run(Duration idle_time) {
    prepare();
    Json result = Json::object({{"part", "scale"}, {"workers", workers_}, {"jobs", jobs_}});
    result.set("job_bytes", static_cast<int>(sample_job("job-1", kQueue).dump().size()));
    result.set("usual", usual_path());
    result.set("burst", burst());
    result.set("throttled", throttled());
    result.set("backlog", backlog(idle_time));
    result.set("hanging", hanging());
    return result;
  }

 private:
  struct Reading {
    Instant wall;
    Duration rayferry;
    Duration servers;
  };

  // The first jobs open connections and fill caches, which is no cost of a job.
  void prepare() {
    start();
    fleet_.submit_probe();
    until("the probe to run", [&] { return fleet_.probe_runs(); });
    settle();
    begin("warming up");
    submit(burst_, burst_ / 4, tally().ended);
    empty();
  }

  // No job ever waits for room.
  Json usual_path() {
    const int count = std::min(jobs_, 3 * burst_);
    const Reading from = begin(fmt::format("{} jobs that find room", count));
    submit(count, burst_ / 4, tally().ended);
    until("the jobs to end", [&] { return tally().ended == count; });
    const Duration took = loop().now() - from.wall;
    empty();
    return costs(from, count).set("per_second", count / seconds(took));
  }

  Json burst() {
    const Reading from = begin(fmt::format("{} jobs at once", burst_));
    Duration took{};
    const double mirror = probed([&] {
      submit(burst_, burst_, tally().ended);
      until("the jobs to be dispatched", [&] { return tally().dispatched == burst_; });
      took = loop().now() - from.wall;
      until("the jobs to end", [&] { return tally().ended == burst_; });
    });
    empty();
    return Json::object({{"jobs", burst_}, {"dispatched_s", seconds(took)}, {"mirror_p99_ms", mirror}});
  }

  Json throttled() {
    begin("one worker answers 429");
    Json result = troubled(1, Conduct::kThrottling);
    fleet_.set_conduct(1, Conduct::kWell);
    empty();
    return result.set("refused", tally().throttled).set("too_early", tally().too_early);
  }

  // This comes last, since jobs stay behind on those workers.
  Json hanging() {
    const int count = std::max(workers_ / 10, 1);
    begin(fmt::format("{} workers hang", count));
    return troubled(count, Conduct::kHanging).set("workers", count);
  }

  Json troubled(int workers, Conduct conduct) {
    fleet_.set_conduct(workers, conduct);
    const double mirror = probed([&] {
      const Repeater jobs(kTroubleInterval * kBurst / burst_, [&] { fleet_.submit(); });
      let_pass(kTroubleTime);
    });
    until("a job to end on another worker", [&] { return !tally().lives_ms.empty(); });
    return Json::object(
        {{"mirror_p99_ms", mirror}, {"life_p99_ms", percentile(fleet_.untroubled_lives_ms(), 99)}});
  }

  Json backlog(Duration idle_time) {
    let_pass(std::min(idle_time, kTimeToGiveBack));
    Json result = Json().set("before_mib", resident_mib(pid()));
    result.set("arrival", arrivals()).set("waiting", fleet_.waiting());

    const Reading from = begin("idle");
    let_pass(idle_time);
    result.set("idle_percent", 100 * seconds(read().rayferry - from.rayferry) / seconds(idle_time));
    result.set("secret_ms", cost_of("Secrets", [&](const std::string& name) {
                 fleet_.manager().server().put(kube::kSecrets,
                                               fakes::object(kube::kSecrets, {fleet::kKueueNamespace, name}));
               }));
    result.set("queue_ms", cost_of("LocalQueues", [&](const std::string& name) {
                 for (MemoryCluster* cluster : {&fleet_.manager(), &fleet_.workers().front()})
                   cluster->server().put(kueue::kLocalQueues, fakes::local_queue({"default", name}, kQueue));
               }));
    result.set("flap", flap(idle_time));
    result.set("waiting_mib", peak_resident_mib(pid())).set("connections", fleet_.most_connections());
    result.set("restart", restart());
    result.set("steady", ends("jobs end at a steady pace", kSteadyInterval));
    result.set("drain", ends("jobs end as fast as they can", 0s));

    begin("the rest are deleted");
    {
      const Repeater deletions(1ms, [&] {
        if (fleet_.workloads() < std::int64_t(fleet_.jobs()) + burst_) fleet_.delete_one();
      });
      until("the jobs to be deleted", [&] { return fleet_.jobs() == 0 && fleet_.workloads() == 1; });
    }
    settle();
    fleet_.hold(false);
    let_pass(std::min(idle_time, kTimeToGiveBack));
    return result.set("peak_mib", peak_resident_mib(pid())).set("after_mib", resident_mib(pid()));
  }

  // Only the last arrivals are measured, since they find the backlog at its full length.
  Json arrivals() {
    const auto arrive = [&](const std::string& phase, int count) {
      const Reading from = begin(fmt::format("{} jobs {}", count, phase));
      submit(count, burst_ / 10, tally().answered);
      until("every job to be answered", [&] { return tally().answered == count; });
      settle();
      return costs(from, count);
    };
    fleet_.hold(true);
    arrive("fill the workers, and begin to wait", jobs_ + burst_ / 2);
    return arrive("more arrive", std::max(jobs_ - fleet_.waiting(), burst_ / 2));
  }

  // Returns the milliseconds of CPU that one new object costs, which no job uses.
  double cost_of(const std::string& what, const std::function<void(const std::string& name)>& create) {
    const Reading from = begin("unrelated " + what);
    for (int i = 0; i < kUnrelatedChanges; ++i) {
      create(fmt::format("unrelated-{}", i));
      let_pass(20ms);
    }
    settle();
    return ms(read().rayferry - from.rayferry) / kUnrelatedChanges;
  }

  Json flap(Duration time_to_return) {
    const Reading from = begin("a worker fails, and comes back");
    fleet_.set_conduct(1, Conduct::kFailing);
    let_pass(kTroubleTime);
    fleet_.set_conduct(1, Conduct::kWell);
    let_pass(time_to_return);
    settle();
    return costs(from, 1);
  }

  Json restart() {
    begin("restart");
    rayferry_->stop();
    fleet_.change_probe();
    const Instant started = loop().now();
    start();
    until("the first decision", [&] { return fleet_.probe_mirrored(); });
    Json result = Json().set("first_s", seconds(loop().now() - started));
    let_pass(1s);
    settle();
    return result.set("cpu_s", seconds(cpu_time(pid()))).set("writes", tally().writes);
  }

  // Each job that ends makes room for the next. With no interval, that one ends as soon as it runs.
  Json ends(const std::string& phase, Duration interval) {
    const Reading from = begin(phase);
    const int count = std::min(interval > 0s ? burst_ / 2 : burst_, jobs_ / 4);
    Duration took{};
    const double mirror = probed([&] {
      std::optional<Repeater> pace;
      interval > 0s ? void(pace.emplace(interval, [&] { fleet_.release_one(); })) : fleet_.hold(false);
      until("the jobs to end", [&] { return tally().ended >= count; });
      took = loop().now() - from.wall;
      fleet_.hold(true);
    });
    settle();
    return costs(from, tally().ended, static_cast<int>(tally().mirror_ms.size()))
        .set("per_second", count / seconds(took))
        .set("mirror_p99_ms", mirror);
  }

  // Stays at most `lead` jobs ahead of the counter `done`.
  void submit(int count, int lead, const int& done) {
    int submitted = 0;
    const Repeater feed(1ms, [&] {
      const int limit = std::min({count, done + lead, submitted + kJobsPerTurn});
      for (; submitted < limit; ++submitted) fleet_.submit();
    });
    until("the jobs to be taken in", [&] { return submitted == count; });
  }

  // Returns the 99th percentile of the time that the probe's status takes to reach the manager during `work`.
  double probed(const std::function<void()>& work) {
    {
      const Repeater changes(kProbeInterval, [&] { fleet_.change_probe(); });
      work();
    }
    until("the probe to be mirrored", [&] { return fleet_.probe_mirrored(); });
    return percentile(tally().mirror_ms, 99);
  }

  Reading begin(const std::string& phase) {
    announce(fmt::format("{} workers: {}", workers_, phase));
    fleet_.tally = {};
    return read();
  }

  Reading read() const { return {loop().now(), cpu_time(pid()), cpu_time(getpid())}; }

  Json costs(const Reading& from, double jobs, int probe_changes = 0) const {
    const Reading to = read();
    announce(fmt::format("{:.1f} ms of CPU each, and {:.1f} in the servers",
                         ms(to.rayferry - from.rayferry) / jobs, ms(to.servers - from.servers) / jobs));
    return Json::object({{"cpu_ms", ms(to.rayferry - from.rayferry) / jobs},
                         {"servers_cpu_ms", ms(to.servers - from.servers) / jobs},
                         {"reads", tally().reads / jobs},
                         {"writes", tally().writes / jobs},
                         {"changes", tally().changes / jobs},
                         {"events", tally().events / jobs},
                         {"probe_changes", probe_changes / jobs}});
  }

  // Gives up only when jobs have stopped making progress.
  void until(const std::string& what, const std::function<bool()>& condition) {
    const auto progress = [&] {
      return tally().answered + tally().dispatched + tally().ended + fleet_.workloads();
    };
    while (!condition()) {
      const int before = progress();
      bool due = false;
      const Handle timer = loop().after(fleet::kTimeout / 2, [&] { due = true; });
      loop().run_until([&] { return due || condition(); });
      rayferry_->require_running();
      if (!due || progress() != before) continue;
      throw std::runtime_error(fmt::format("waited in vain for {}, with {} dispatched and {} ended:\n{}",
                                           what, tally().dispatched, tally().ended,
                                           fleet::tail(log_file_, 20)));
    }
  }

  // Waits until rayferry has all but stopped using the processor.
  void settle() {
    fleet::await(
        "rayferry to come to rest",
        [&] {
          const Duration before = cpu_time(pid());
          let_pass(300ms);
          return cpu_time(pid()) - before < 15ms;
        },
        5 * fleet::kTimeout);
  }

  void empty() {
    until("the jobs to be deleted", [&] { return fleet_.jobs() == 0; });
    settle();
  }

  void start() { rayferry_.emplace(rayferry_run(fleet_.kubeconfig_file()), log_file_); }
  int pid() const { return rayferry_.value().pid(); }
  const Tally& tally() const { return fleet_.tally; }

  int workers_;
  int jobs_;
  int burst_;
  MemoryFleet fleet_;
  std::string log_file_ = fleet::scratch("rayferry.log");
  std::optional<fleet::Process> rayferry_;
};

}  // namespace

Json at_scale(int workers, int jobs, Duration idle_time) { return Trial(workers, jobs).run(idle_time); }

}  // namespace rayferry::benchmark
