#include <doctest/doctest.h>

#include "dispatcher/controller/work_queue.h"
#include "dispatcher/placement/pending_queue.h"

namespace rayferry::dispatcher {
namespace {

Subject job(const std::string& name) { return {"RayJob", {"ns", name}}; }
Rank priority(int value) { return {.minus_priority = -value}; }

TEST_CASE("the agenda gives each subject once: the urgent in turn, then the rest by rank") {
  Agenda agenda;
  agenda.add(job("low"), priority(1), {});
  agenda.add(job("high"), priority(2), {});
  agenda.add(job("raised"), priority(0), {});
  agenda.add(job("running"), std::nullopt, {});
  agenda.add(job("raised"), std::nullopt, {});
  agenda.add(job("running"), priority(0), {});

  std::string order;
  while (const auto item = agenda.take(true)) order += item->subject.key.name + " ";
  CHECK(order == "running raised ");
  while (const auto item = agenda.take(false)) order += item->subject.key.name + " ";
  CHECK(order == "running raised high low ");
}

TEST_CASE("room wakes only the first of a lane, which wakes the next as it leaves") {
  std::string woken;
  Line line([&](const Subject& subject) { woken += subject.key.name; });
  for (const char* name : {"a", "b", "c"})
    line.update(job(name), {}, Ticket{.lane = "lane", .clusters = {"w1"}});
  CHECK(line.is_first(job("a"), {}, "lane"));
  CHECK_FALSE(line.is_first(job("b"), {}, "lane"));

  line.room_changed(Cluster{.name = "w2"});
  CHECK(woken.empty());
  line.room_changed(Cluster{.name = "w1"});
  CHECK(woken == "a");
  line.update(job("a"), {}, std::nullopt);
  CHECK(woken == "ab");
}

TEST_CASE("a job is outranked only by one of higher priority that waits for the same worker") {
  Line line([](const Subject&) {});
  line.update(job("high"), priority(5), Ticket{.lane = "lane", .clusters = {"w1"}});
  CHECK(line.is_outranked(priority(1), {"w1", "w2"}));
  CHECK_FALSE(line.is_outranked(priority(1), {"w2"}));
  CHECK_FALSE(line.is_outranked(priority(5), {"w1"}));
}

}  // namespace
}  // namespace rayferry::dispatcher
