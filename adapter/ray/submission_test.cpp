#include "adapter/ray/submission.h"

#include <doctest/doctest.h>

#include "adapter/pods.h"
#include "base/text.h"
#include "base/yaml.h"

namespace rayferry::adapter {
namespace {

const Json& head_of(const Json& job) { return job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]; }
const Json& workers_of(const Json& job) { return job["spec"]["rayClusterSpec"]["workerGroupSpecs"].item(0); }
const Json& ray_in(const Json& pod) { return pod["spec"]["containers"].item(0); }

TEST_CASE("a submission with only a command is one head pod with Ray's own image") {
  const Json job = make_ray_job({.command = {"python", "train.py", "--lr=0.1"}}).value();
  CHECK(job["spec"]["entrypoint"] == "python train.py --lr=0.1");
  CHECK(ray_in(head_of(job))["image"] == "rayproject/ray:2.52.0");
  CHECK_FALSE(workers_of(job));
  CHECK_FALSE(head_of(job)["spec"]["volumes"]);
}

TEST_CASE("a type of GPU binds only the pods that have one") {
  Submission submission{.command = {"a"}, .worker = {{kGpu, "2"}}, .gpu_type = "A100"};
  const Json job = make_ray_job(submission).value();
  CHECK(workers_of(job)["replicas"] == 1);
  CHECK(workers_of(job)["template"]["spec"]["nodeSelector"] == R"({"nvidia.com/gpu.product": "A100"})"_json);
  CHECK(ray_in(workers_of(job)["template"])["resources"]["limits"][kGpu] == "2");
  CHECK(ray_in(head_of(job))["image"].str().ends_with("-gpu"));
  CHECK_FALSE(head_of(job)["spec"]["nodeSelector"]);
  submission.gpu_type = "accelerator=l4";
  CHECK(workers_of(make_ray_job(submission).value())["template"]["spec"]["nodeSelector"]["accelerator"] ==
        "l4");
  submission.workers = 0;
  CHECK(contains(make_ray_job(submission).error(), "no pod has a GPU"));
}

TEST_CASE("no shell, and no expansion by Kubernetes, gets at a command's words or a variable's value") {
  const Json job =
      make_ray_job({.command = {"echo", "it's $(HOME)", ""}, .environment = {{"A", "$(B)$$"}}}).value();
  CHECK(job["spec"]["entrypoint"] == "sh /rayferry/command/run");
  CHECK(head_of(job)["metadata"]["annotations"]["rayferry.io/command"] ==
        R"(exec env echo 'it'\''s $(HOME)' '')");
  CHECK(ray_in(head_of(job))["env"].find("name", "A")["value"] == "$$(B)$$$$");
}

TEST_CASE("a runtime environment that a shell would change passes through none") {
  for (const char* value : {"a$bc", "`id`"}) {
    Submission submission{.command = {"a"}, .runtime_env = Json().set({"env_vars", "A"}, value)};
    CHECK(make_ray_job(submission).value()["spec"]["submissionMode"] == "HTTPMode");
    submission.job_template =
        make_ray_job({.command = {"a"}}).value().set({"spec", "submissionMode"}, "SidecarMode");
    CHECK_FALSE(make_ray_job(submission));
  }
}

TEST_CASE("the folder comes first on Python's path, which keeps what the pod or the image has put there") {
  const auto python_path = [](const Json& job) {
    CHECK_FALSE(job["spec"]["submissionMode"]);
    return parse_yaml(job["spec"]["runtimeEnvYAML"].str()).value()["env_vars"]["PYTHONPATH"].str();
  };
  Submission submission{.command = {"a"}, .code_parts = {"code-00"}};
  CHECK(python_path(make_ray_job(submission).value()) == "/rayferry/code:${PYTHONPATH}");
  submission.runtime_env = Json().set({"env_vars", "PYTHONPATH"}, "/rayferry/code:${PYTHONPATH}");
  CHECK(python_path(make_ray_job(submission).value()) == "/rayferry/code:${PYTHONPATH}");
  submission.environment = {{"PYTHONPATH", "src"}};
  CHECK(python_path(make_ray_job(submission).value()) == "/rayferry/code:src");
}

TEST_CASE("a template never leaves a job waiting with nothing to run") {
  const Json interactive =
      make_ray_job({.command = {"a"}}).value().set({"spec", "submissionMode"}, "InteractiveMode");
  CHECK_FALSE(
      make_ray_job({.job_template = interactive, .command = {"b"}}).value()["spec"]["submissionMode"]);
  Json empty = Json(interactive).erase({"spec", "entrypoint"});
  CHECK(make_ray_job({.job_template = empty}));
  CHECK_FALSE(make_ray_job({.job_template = empty.erase({"spec", "submissionMode"})}));
}

TEST_CASE("a template keeps what no flag changes, and can be an earlier submission") {
  const Json first = make_ray_job({.command = {"a"},
                                   .image = "mine",
                                   .worker = {{"cpu", "8"}},
                                   .workers = 3,
                                   .code_parts = {"old-00"}})
                         .value();
  const Json second =
      make_ray_job({.job_template = first, .worker = {{"memory", "1Gi"}}, .code_parts = {"new-00", "new-01"}})
          .value();
  CHECK(second["spec"]["entrypoint"] == "a");
  CHECK(workers_of(second)["replicas"] == 3);
  const Json& pod = workers_of(second)["template"];
  CHECK(ray_in(pod)["resources"]["requests"] == R"({"cpu": "8", "memory": "1Gi"})"_json);
  REQUIRE(pod["spec"]["initContainers"].items().size() == 1);
  CHECK(pod["spec"]["initContainers"].item(0)["image"] == "mine");
  CHECK(references(second) == std::set<Reference>{{"ConfigMap", "new-00"}, {"ConfigMap", "new-01"}});
  CHECK(contains(make_ray_job({.job_template = R"({"spec": {"clusterSelector": {}}})"_json}).error(),
                 "rayClusterSpec"));
}

}  // namespace
}  // namespace rayferry::adapter
