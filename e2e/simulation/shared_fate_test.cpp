#include "e2e/simulation/scene.h"

#include "adapter/ray/resources.h"

// One slow request, or one odd object, holds up nothing else.
namespace rayferry::simulation {
namespace {

constexpr std::size_t kAnnotationLimit = 256 << 10;

bool loses_a_cluster(Scene& s, Duration time) {
  const dispatcher::Fleet& fleet = s.processes.front().controller().fleet();
  return s.clock.run_until(
      [&] {
        return !fleet.manager().active() ||
               !std::ranges::all_of(fleet.workers(), &dispatcher::Cluster::active);
      },
      time);
}

// Leaves that many bytes of the job's annotations free.
Json filler(const Json& job, std::size_t free) {
  std::size_t used = std::string_view("filler").size() + free;
  for (const auto& [key, value] : job["metadata"]["annotations"].members())
    used += key.size() + value.str().size();
  return std::string(kAnnotationLimit - used, 'x');
}

TEST_CASE("a watch that is told to wait for long does not make its cluster count as lost") {
  for (const std::string& cluster : {kManager, std::string("w1")}) {
    Scene s;
    s.run(fakes::ray_job({}));
    const auto once = [throttled = false](const http::Request& request) mutable {
      const bool aimed_at = contains(request.target, "/workloads?") && contains(request.target, "watch=true");
      return aimed_at && !std::exchange(throttled, true) ? memory::Fate::kThrottled : memory::Fate::kServed;
    };
    s.processes.front().network.set_faults(cluster, {.retry_after = 40s, .script = once});
    s.processes.front().network.cut(cluster);
    CHECK_FALSE(loses_a_cluster(s, 2min));
  }
}

TEST_CASE("a worker whose writes fill every request slot is slow, and not lost") {
  Scene s({.options = {.placement = dispatcher::Placement::kAllAtOnce}, .workers = {{"w1"}}});
  s.clock.advance(10s);
  const auto hang = [](const http::Request& request) {
    return request.method == "POST" ? memory::Fate::kLateWrite : memory::Fate::kServed;
  };
  s.processes.front().network.set_faults("w1", {.script = hang});
  for (int i = 0; i < 40; ++i) s.submit({.name = "job-" + std::to_string(i)});
  CHECK_FALSE(loses_a_cluster(s, 1min));
}

TEST_CASE("a job that is nested too deeply is rejected by name, and all others go on") {
  Scene s;
  Json odd = fakes::ray_job({.name = "odd"});
  Json* level = &odd.edit({"spec", "odd"});
  for (int depth = 0; depth < 300; ++depth) level = &level->edit("deeper");
  s.submitted = s.submit_as(odd);
  s.submit();
  s.clock.advance(1min);
  CHECK(s.starts() == "w1");
  CHECK(contains(s.rejection(), "nested deeper than 200 levels"));
}

TEST_CASE("a job whose annotations are nearly full is refused with the cause, and holds nothing") {
  Scene s;
  s.submitted = s.submit_as(annotated(adapter::kRayJobs, {{"filler", filler({}, 100)}}));
  s.clock.advance(1min);
  CHECK(contains(s.rejection(), "256 KiB"));
  CHECK_FALSE(s.holds_quota());
  CHECK_FALSE(s.own_workload("w1"));
}

TEST_CASE("an attempt ends even if the job's annotations have no byte to spare") {
  Scene s;
  s.run(fakes::ray_job({}));
  s.annotate(kManager, "filler", filler(s.original(), 0));
  s.remove("w1", s.copy());
  s.clock.advance(1min);
  CHECK_FALSE(fakes::is_active(s.original()));
  CHECK_FALSE(s.holds_quota());
  CHECK(s.record() == "");
}

TEST_CASE("a job for an existing RayCluster says why it waits for as long as it does") {
  Scene s;
  Json guest = fakes::ray_job({});
  guest.edit("spec").erase("rayClusterSpec").set({"clusterSelector", "ray.io/cluster"}, "host");
  s.submitted = s.submit_as(guest);
  s.clock.advance(1min);
  CHECK(contains(kube::annotation(s.original(), "rayferry.io/waiting"), "no RayCluster \"host\""));
  s.submit({.name = "host"}, adapter::kRayClusters);
  s.await([&] { return fakes::is_active(s.original()); });
  CHECK(kube::annotation(s.original(), "rayferry.io/waiting") == "");
}

}  // namespace
}  // namespace rayferry::simulation
