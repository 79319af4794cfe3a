#include "cli/submit/fresh_job.h"

#include <doctest/doctest.h>

#include "testing/http_rig.h"

namespace rayferry::cli {
namespace {

TEST_CASE("a job that is run again has only what its author wrote") {
  const Json job = R"({"kind": "Job", "status": {"succeeded": 1},
    "metadata": {"name": "a", "uid": "u", "finalizers": ["f"], "labels": {"sweep": "lr"},
                 "annotations": {"rayferry.io/attempt": "{}", "rayferry.io/clusters": "w1", "argocd.argoproj.io/tracking-id": "x"}},
    "spec": {"suspend": false, "ttlSecondsAfterFinished": 9, "selector": {}, "template": {
      "metadata": {"labels": {"job-name": "a"}, "annotations": {"kueue.x-k8s.io/workload": "w"}}, "spec": {"containers": []}}}})"_json;
  const Json fresh = as_fresh_job(*adapter::find_kind(adapter::built_in_kinds(), "Job"), job, {});
  CHECK(fresh["metadata"] ==
        R"({"name": "a", "labels": {"sweep": "lr"}, "annotations": {"rayferry.io/clusters": "w1"}})"_json);
  CHECK(fresh["spec"] == R"({"ttlSecondsAfterFinished": 9, "template": {
    "metadata": {"labels": {}, "annotations": {}}, "spec": {"containers": []}}})"_json);
  CHECK_FALSE(fresh["status"]);
}

TEST_CASE("a RayJob that is run again does not name the old submission, whose result Ray would report") {
  const Json job = R"({"kind": "RayJob", "spec": {"jobId": "x"}, "status": {"jobId": "x"}})"_json;
  CHECK_FALSE(
      as_fresh_job(*adapter::find_kind(adapter::built_in_kinds(), "RayJob"), job, {})["spec"]["jobId"]);
}

TEST_CASE("a name that is made up is valid, whatever it is made from") {
  http::testing::ManualClock clock;
  CHECK(new_job_name("01_Train GPT2", clock) == "train-gpt2-bbbbb");
  for (const std::string& stem :
       {std::string(), std::string("\xc3\xa9."), std::string(90, 'x'), std::string(40, 'x') + "-y"})
    CHECK(check_job_name(new_job_name(stem, clock)));
  for (const char* name : {"", "1a", "a.b", "A"}) CHECK_FALSE(check_job_name(name));
}

}  // namespace
}  // namespace rayferry::cli
