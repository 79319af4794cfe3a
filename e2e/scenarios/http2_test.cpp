#include "e2e/harness/steps.h"
#include "http/nghttp2.h"

// What HTTP/2 adds to the ways in which a connection can fail.
namespace rayferry::scenarios {
namespace {

void check_jobs_run_once(const Scenario& s, int count) {
  std::vector<Json> jobs;
  jobs.reserve(count);
  for (int i = 0; i < count; ++i) {
    jobs.push_back(s.submit(
        {.name = "job-" + std::to_string(i), .annotations = Json().set(fakes::kOutcome, "succeed")}));
  }
  for (const Json& job : jobs) {
    INFO(kube::name(job));
    EVENTUALLY(succeeded(s, job));
    CHECK(s.starts(job) == "w1");
    CHECK_FALSE(retry(s, job));
  }
}

TEST_SUITE("local") {
  TEST_CASE("a worker takes one connection, unless its server allows few streams or demands HTTP/1.1") {
    Scenario s({.workers = {"w1"}, .proxied = {"w1"}, .start = false});
    http::testing::Http2Server& server = s.proxy(s.w1).front();
    bool needs_more = true;
    SUBCASE("as usual") { needs_more = false; }
    SUBCASE("few streams") { server.max_streams = 4; }
    SUBCASE("HTTP/1.1") { server.refuse_with = NGHTTP2_HTTP_1_1_REQUIRED; }
    s.start();
    CHECK((server.connections() > 1) == needs_more);
    check_jobs_run_once(s, 1);
  }

  TEST_CASE("jobs run once though every write is met by a GOAWAY") {
    Scenario s({.workers = {"w1"}, .proxied = {"manager", "w1"}});
    for (const Cluster* cluster : {&s.manager, &s.w1}) {
      s.proxy(*cluster).set_rule([&server = s.proxy(*cluster).front()](const http::Request& request) {
        if (request.method != "GET") server.stop_keep_alive();
        return proxy::Fault::pass();
      });
    }
    check_jobs_run_once(s, 4);
  }

  TEST_CASE("a connection that falls silent is replaced, and its worker stays active") {
    Scenario s(replacing_multikueue({.workers = {"w1"}, .proxied = {"w1"}}));
    const Json job = s.submit();
    running(s, job);
    const Json before = entry(s, "w1");
    s.proxy(s.w1).front().fall_silent();
    finish(s.w1, job);
    EVENTUALLY(succeeded(s, job));
    CHECK(entry(s, "w1") == before);
    CHECK(s.starts(job) == "w1");
  }
}

}  // namespace
}  // namespace rayferry::scenarios
