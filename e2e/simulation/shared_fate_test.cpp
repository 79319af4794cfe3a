#include "e2e/simulation/fixture.h"

#include "adapter/ray/resources.h"

// One slow request, or one odd object, holds up nothing else.
namespace rayferry::simulation {
namespace {

constexpr std::size_t kAnnotationLimit = 256 << 10;

bool loses_a_cluster(Fixture& f, Duration time) {
  const dispatcher::Fleet& fleet = f.processes.front().controller().fleet();
  return f.clock.run_until(
      [&] {
        return !fleet.manager().active() ||
               !std::ranges::all_of(fleet.workers(), &dispatcher::Cluster::active);
      },
      time);
}

// Returns an annotation value that leaves `free` bytes of the job's annotations unused.
Json filler(const Json& job, std::size_t free) {
  std::size_t used = std::string_view("filler").size() + free;
  for (const auto& [key, value] : job["metadata"]["annotations"].members())
    used += key.size() + value.str().size();
  return std::string(kAnnotationLimit - used, 'x');
}

TEST_CASE("a watch that is told to wait for long does not make its cluster count as lost") {
  for (const std::string& cluster : {kManager, std::string("w1")}) {
    Fixture f;
    f.run(fakes::ray_job({}));
    int lists = 0;
    const auto once = [&lists, throttled = false](const http::Request& request) mutable {
      if (contains(request.target, "limit=500") && !contains(request.target, "kept-until")) ++lists;
      const bool matches = contains(request.target, "/workloads?") && contains(request.target, "watch=true");
      return matches && !std::exchange(throttled, true) ? memory::Fate::kThrottled : memory::Fate::kServed;
    };
    f.processes.front().network.set_faults(cluster, {.retry_after = 40s, .script = once});
    f.processes.front().network.cut(cluster);
    CHECK_FALSE(loses_a_cluster(f, 2min));
    CHECK(lists == 0);
  }
}

TEST_CASE("a worker whose writes fill every request slot is slow, and not lost") {
  Fixture f({.options = {.placement = dispatcher::Placement::kAllAtOnce}, .workers = {{"w1"}}});
  f.clock.advance(10s);
  const auto hang = [](const http::Request& request) {
    return request.method == "POST" ? memory::Fate::kLateWrite : memory::Fate::kServed;
  };
  f.processes.front().network.set_faults("w1", {.script = hang});
  for (int i = 0; i < 40; ++i) f.submit({.name = "job-" + std::to_string(i)});
  CHECK_FALSE(loses_a_cluster(f, 1min));
}

TEST_CASE("a job that is nested too deeply is rejected by name, and all others go on") {
  Fixture f;
  Json odd = fakes::ray_job({.name = "odd"});
  Json* level = &odd.edit({"spec", "odd"});
  for (int depth = 0; depth < 300; ++depth) level = &level->edit("deeper");
  f.submitted = f.submit_as(odd);
  f.submit();
  f.clock.advance(1min);
  CHECK(f.starts() == "w1");
  CHECK(contains(f.rejection(), "nested deeper than 200 levels"));
}

TEST_CASE("a job whose annotations are nearly full is refused with the cause, and holds nothing") {
  Fixture f;
  f.submitted = f.submit_as(annotated(adapter::kRayJobs, {{"filler", filler({}, 100)}}));
  f.clock.advance(1min);
  CHECK(contains(f.rejection(), "256 KiB"));
  CHECK_FALSE(f.holds_quota());
  CHECK_FALSE(f.own_workload("w1"));
}

TEST_CASE("an attempt ends even if the job's annotations have no byte to spare") {
  Fixture f;
  f.run(fakes::ray_job({}));
  f.annotate(kManager, "filler", filler(f.original(), 0));
  f.remove("w1", f.copy());
  f.clock.advance(1min);
  CHECK_FALSE(fakes::is_active(f.original()));
  CHECK_FALSE(f.holds_quota());
  CHECK(f.record() == "");
}

TEST_CASE("a job for an existing RayCluster says why it waits for as long as it does") {
  Fixture f;
  Json selector_job = fakes::ray_job({});
  selector_job.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "host");
  f.submitted = f.submit_as(selector_job);
  f.clock.advance(61min);  // An Event lasts for an hour.
  CHECK(contains(kube::annotation(f.original(), "rayferry.io/waiting"), "no RayCluster \"host\""));
  f.submit({.name = "host"}, adapter::kRayClusters);
  f.await([&] { return fakes::is_active(f.original()); });
  CHECK(kube::annotation(f.original(), "rayferry.io/waiting") == "");
}

}  // namespace
}  // namespace rayferry::simulation
