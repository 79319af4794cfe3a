#include "e2e/harness/steps.h"
#include "kueue/names.h"

// A job preempts on one worker at a time.
namespace rayferry::scenarios {
namespace {

TEST_SUITE("local") {
  TEST_CASE("an urgent job that two full workers could take evicts one victim, and the cheaper one") {
    Setup setup{.w1 = {.cpu = "2", .preempts = true}, .w2 = {.cpu = "2", .preempts = true}};
    bool has_gates = true;
    SUBCASE("ranked") {}
    SUBCASE("all at once") { setup = all_at_once(setup); }
    SUBCASE("ranked, with workers that ignore the gate") { has_gates = false; }
    const Scenario s(setup);
    for (const Cluster* cluster : {&s.manager, &s.w1, &s.w2}) {
      if (has_gates && cluster != &s.manager)
        s.local(*cluster).restart_kueue({.obeys_preemption_gates = true});
      for (const auto& [name, value] : {std::pair{"w1", 2}, {"w2", 1}, {"urgent", 9}})
        cluster->create(fakes::priority_class(s.id + name, value));
    }
    for (const std::string worker : {"w1", "w2"}) {
      running(s, s.submit({.name = "on-" + worker,
                           .cpu = "2",
                           .priority_class = s.id + worker,
                           .annotations = prefixed("clusters", worker)}));
    }
    CHECK(running(s, s.submit({.name = "urgent", .cpu = "2", .priority_class = s.id + "urgent"})).name() ==
          "w2");
    const auto has_preempted = [&](const Cluster& worker) {
      return bool(first_seen(s, worker, kueue::kWorkloads,
                             [](const Json& it) { return kube::is_true(it, "Preempted"); }));
    };
    CHECK(has_preempted(s.w2));
    CHECK_FALSE(has_preempted(s.w1));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
