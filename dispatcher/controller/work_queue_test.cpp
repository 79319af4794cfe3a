#include <doctest/doctest.h>

#include "dispatcher/controller/work_queue.h"
#include "dispatcher/placement/pending_queue.h"

namespace rayferry::dispatcher {
namespace {

ObjectRef job(const std::string& name) { return {"RayJob", {"ns", name}}; }
Rank priority(int value) { return {.minus_priority = -value}; }

TEST_CASE("the work queue gives each object once, first the urgent ones in turn, and then the rest by rank") {
  WorkQueue queue;
  queue.add(job("low"), priority(1), {});
  queue.add(job("high"), priority(2), {});
  queue.add(job("raised"), priority(0), {});
  queue.add(job("running"), std::nullopt, {});
  queue.add(job("raised"), std::nullopt, {});
  queue.add(job("running"), priority(0), {});

  std::string order;
  while (const auto item = queue.take(true)) order += item->ref.key.name + " ";
  CHECK(order == "running raised ");
  while (const auto item = queue.take(false)) order += item->ref.key.name + " ";
  CHECK(order == "running raised high low ");
}

TEST_CASE(
    "free quota enqueues only the first of a class of pending jobs, which enqueues the next as it leaves") {
  std::string enqueued;
  PendingQueue pending([&](const ObjectRef& ref) { enqueued += ref.key.name; });
  for (const char* name : {"a", "b", "c"})
    pending.update(job(name), {}, PendingEntry{.equivalence_class = "alike", .workers = {"w1"}});
  CHECK(pending.is_first(job("a"), {}, "alike"));
  CHECK_FALSE(pending.is_first(job("b"), {}, "alike"));

  pending.on_quota_freed(Cluster{.name = "w2"});
  CHECK(enqueued.empty());
  pending.on_quota_freed(Cluster{.name = "w1"});
  CHECK(enqueued == "a");
  pending.update(job("a"), {}, std::nullopt);
  CHECK(enqueued == "ab");
}

TEST_CASE("a job is outranked only by one of higher priority that waits for the same worker") {
  PendingQueue pending([](const ObjectRef&) {});
  pending.update(job("high"), priority(5), PendingEntry{.equivalence_class = "alike", .workers = {"w1"}});
  CHECK(pending.is_outranked(priority(1), {"w1", "w2"}));
  CHECK_FALSE(pending.is_outranked(priority(1), {"w2"}));
  CHECK_FALSE(pending.is_outranked(priority(5), {"w1"}));
}

}  // namespace
}  // namespace rayferry::dispatcher
