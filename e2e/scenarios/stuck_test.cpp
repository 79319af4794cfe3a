#include "dispatcher/model/names.h"
#include "e2e/harness/steps.h"
#include "kueue/names.h"

// A job that cannot run holds up no other, and its history says what has happened to it.
namespace rayferry::scenarios {
namespace {

std::string first_ending(const Scenario& s, const Json& job) {
  const Json past =
      Json::parse(kube::annotation(on(s.manager, job), dispatcher::kPastAttempts)).value_or(Json());
  return past.item(0)["ending"].str();
}

TEST_SUITE("real-kueue") {
  TEST_CASE("a Job that may be admitted in part is stuck while its minimum is too large for every worker") {
    const Scenario s({.manager = {.cpu = "16"}, .w1 = {.cpu = "8"}, .workers = {"w1"}});
    Json job = s.job({.annotations = Json().set(kueue::kMinParallelism, "10")}, kube::kBatchJobs);
    job = s.manager.create(job.set({"spec", "parallelism"}, 12).set({"spec", "completions"}, 12));
    EVENTUALLY(warned(s.manager, job, "it asks for 10 cpu, and at most 8 would fit") && !reserved(s, job));

    set_queue(s, s.w1, {.cpu = "10"});
    EVENTUALLY(s.starts(job) == "w1");
    CHECK(on(s.w1, job)["spec"]["parallelism"] == 10);
  }
}

TEST_SUITE("local") {
  TEST_CASE("a job too large for every worker lets a smaller one pass, and runs once the fleet has grown") {
    const Scenario s({.manager = {.gpu = "16"}, .w1 = {.gpu = "8"}, .w2 = {.gpu = "8"}});
    const Json large = s.submit({.name = "large", .gpus = 12});
    EVENTUALLY(reserved(s, large));
    const Json small = s.submit({.name = "small", .gpus = 8});
    running(s, small);
    CHECK(!reserved(s, large));
    const std::string explained = s.cli({"explain", "large", "-n", s.id}).out;
    CHECK(contains(explained, "Stuck"));
    CHECK(contains(explained, "it asks for 12 nvidia.com/gpu, and at most 8 would fit"));
    CHECK(warned(s.manager, large, "at most 8 would fit"));

    finish(s.placed(small), small);
    set_queue(s, s.w2, {.gpu = "12"});
    CHECK(running(s, large).name() == "w2");
  }

  TEST_CASE("a drain and a time limit are recorded as the ends of their attempts") {
    const Scenario s({.workers = {"w1"}});
    const Json limited =
        s.manager.create(s.job({.name = "limited"}).set({"metadata", "labels", fakes::kTimeLimitLabel}, "2"));
    EVENTUALLY(!first_ending(s, limited).empty());
    CHECK(first_ending(s, limited) == "it has reached its time limit");

    const Json drained = s.submit({.name = "drained"});
    running(s, drained);
    s.cli({"drain", "w1", "--requeue"});
    EVENTUALLY(!first_ending(s, drained).empty());
    CHECK(contains(first_ending(s, drained), "w1 is being drained"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
