#include <doctest/doctest.h>

#include "dispatcher/controller/work_queue.h"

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

}  // namespace
}  // namespace rayferry::dispatcher
