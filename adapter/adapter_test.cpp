#include <doctest/doctest.h>

#include "adapter/kind.h"
#include "adapter/pods.h"
#include "base/yaml.h"
#include "testing/result.h"

namespace rayferry::adapter {
namespace {

const Kind& kind(std::string_view name) { return *find_kind(built_in_kinds(), name); }
Json yaml(std::string_view text) { return *parse_yaml(text); }
Json in_state(const char* state) { return Json().set({"status", "jobDeploymentStatus"}, state); }

TEST_CASE("a field reaches through lists and maps, and replaces only what is there") {
  const Json object = yaml("{a: [{type: x, k: 1}, {type: w, k: 2}, {type: z}], m: {p: {k: 3}, q.r: 4}}");
  CHECK(FieldPath("a.type=w.k").any(object, [](const Json& n) { return n == 2; }));
  CHECK_FALSE(FieldPath("a.type=x.k").any(object, [](const Json& n) { return n == 2; }));
  CHECK(FieldPath(R"(m.q\.r)").of(object) == 4);
  CHECK(FieldPath("a.*.k").replaced(object, 0)["a"] == yaml("[{type: x, k: 0}, {type: w, k: 0}, {type: z}]"));
  CHECK(FieldPath("a.type=w").replaced(object, nullptr)["a"] == yaml("[{type: x, k: 1}, {type: z}]"));
  CHECK(FieldPath("m.*.k").replaced(object, nullptr)["m"] == yaml("{p: {}, q.r: 4}"));
  CHECK(FieldPath("no.such").replaced(object, 1) == object);
}

TEST_CASE("a kind is found by each of its usual names") {
  for (const char* name : {"RayJob", "rayjobs", "rayjobs.ray.io", "ray.io/rayjob"}) {
    CHECK(find_kind(built_in_kinds(), name) == &built_in_kinds().front());
  }
  CHECK(find_kind(built_in_kinds(), "pod") == nullptr);
}

TEST_CASE("a RayJob in a state that we have never heard of is active") {
  const Kind& ray_job = kind("RayJob");
  CHECK(ray_job.is_inactive(Json()));
  CHECK(ray_job.is_inactive(in_state("Suspended")));
  CHECK_FALSE(ray_job.is_inactive(in_state("Hibernating")));
  CHECK_FALSE(ray_job.is_over(in_state("Hibernating")));
  CHECK(ray_job.made_inactive(in_state("Running").set({"status", "jobStatus"}, "RUNNING")) ==
        in_state("Suspended"));
  CHECK(ray_job.is_over(in_state("ValidationFailed")));
}

TEST_CASE("a copy is suspended and unmanaged, unless it runs on an existing cluster") {
  const Kind& ray_job = kind("RayJob");
  CHECK(ray_job.portable(yaml("{spec: {managedBy: x, backoffLimit: 1, novelty: 1}, status: {a: 1}}")) ==
        yaml("{spec: {suspend: true, backoffLimit: 1, novelty: 1}}"));
  CHECK(ray_job.portable(
            yaml("spec: {suspend: true, backoffLimit: 1, clusterSelector: {ray.io/cluster: c}}")) ==
        yaml("spec: {clusterSelector: {ray.io/cluster: c}}"));
}

TEST_CASE("a Job's counters and start time survive a second attempt") {
  const Json job = yaml("status: {failed: 2, startTime: first}");
  const Json copy = yaml("status: {failed: 1, active: 1, startTime: second}");
  CHECK(kind("Job").with_status_of(job, copy, {})["status"] ==
        yaml("{failed: 2, active: 1, startTime: first}"));
}

TEST_CASE("a suspended Job is not given a start time") {
  const Json status = kind("Job").with_status_of(yaml("spec: {suspend: true}"),
                                                 yaml("status: {active: 1, startTime: t}"), {})["status"];
  CHECK(status.members().size() == 1);
  CHECK(status["conditions"].find("type", "Suspended")["status"] == "True");
}

TEST_CASE("what admission added to a template is taken back, and nothing else") {
  const Json job = yaml(R"(spec: {groups: [{template: {
      metadata: {labels: {kueue.x-k8s.io/podset: a, own: x}},
      spec: {nodeSelector: {pool: manager}, novelty: 1}}}]})");
  const kueue::PodTemplates originals{{"a", yaml("{metadata: {labels: {own: x}}}")}};
  CHECK(before_admission(job, originals) ==
        yaml("spec: {groups: [{template: {metadata: {labels: {own: x}}, spec: {novelty: 1}}}]}"));
}

TEST_CASE("references are found wherever a pod can make them") {
  const Json job = yaml(R"(spec: {template: {spec: {
      imagePullSecrets: [{name: pull}],
      containers: [{name: main, envFrom: [{configMapRef: {name: env, optional: true}}],
                    env: [{name: A, valueFrom: {secretKeyRef: {name: key}}}]}],
      volumes: [{name: v, secret: {secretName: mounted}}, {name: w, projected: {sources: [{configMap: {name: code}}]}}]}}})");
  std::set<Reference> expected{
      {"ConfigMap", "code"}, {"Secret", "key"}, {"Secret", "mounted"}, {"Secret", "pull"}};
  CHECK((references(job, Optional::kLeftOut) == expected));
  expected.insert({"ConfigMap", "env"});
  CHECK((references(job) == expected));
}

TEST_CASE("a kind can be given as a row of the configuration") {
  const auto widget = parse_kind(yaml(R"(
api-version: example.com/v1
kind: Widget
inactive: {status.active: 0}
finished: {status.conditions.type=Done.status: True}
)"));
  REQUIRE(error_of(widget) == "");
  CHECK(widget->resource.plural == "widgets");
  CHECK(widget->is_over(yaml("status: {conditions: [{type: Done, status: 'True'}]}")));
  CHECK_FALSE(widget->is_inactive(yaml("status: {active: 2}")));
}

TEST_CASE("an Indexed Job does not take back the indexes that failed in an earlier attempt") {
  const Kind& kind = *find_kind(built_in_kinds(), "Job");
  const Json job = yaml("status: {failed: 3, failedIndexes: '0,2-3'}");
  const Json copy = yaml("status: {active: 7, succeeded: 1, completedIndexes: '1'}");
  CHECK(kind.with_status_of(job, copy, {})["status"]["failedIndexes"] == "0,2-3");
}

TEST_CASE("a failed RayJob with retries left is not decided, whatever an empty clusterSelector suggests") {
  CHECK_FALSE(find_kind(built_in_kinds(), "RayJob")
                  ->is_decided(yaml("{spec: {clusterSelector: {}, backoffLimit: 1}, status: "
                                    "{jobDeploymentStatus: Running, jobStatus: FAILED}}")));
}

TEST_CASE("a Job that has not asked for partial admission keeps its parallelism") {
  CHECK_FALSE(
      find_kind(built_in_kinds(), "Job")->resize(yaml("spec: {parallelism: 100, completions: 100}"), 1));
}

TEST_CASE("a bad row is refused with its key") {
  const auto error = [](const std::string& rest) {
    return error_of(parse_kind(yaml("{kind: Widget, " + rest + "}")));
  };
  CHECK(error("api-version: v1").starts_with("api-version:"));
  CHECK(error("api-version: a.b/v1, suspend: spec.*").starts_with("suspend:"));
  CHECK(error("api-version: a.b/v1, inactive: {spec.x: 0}").starts_with("inactive:"));
  CHECK(error("api-version: a.b/v1, droped: []") == "unknown key \"droped\"");
}

TEST_CASE("what an earlier attempt has completed stays so, since Kueue has taken its quota back") {
  const auto mirrored = [](const char* name, const char* earlier, const char* copy) {
    return kind(name).with_status_of(yaml(earlier), yaml(copy), {})["status"];
  };
  CHECK(mirrored("Job", "status: {succeeded: 2, completedIndexes: 0-1}", "status: {active: 3}") ==
        yaml("{active: 3, succeeded: 2, completedIndexes: 0-1}"));
  CHECK(mirrored("JobSet",
                 "status: {replicatedJobsStatus: [{name: a, succeeded: 2}, {name: b, succeeded: 0}]}",
                 "status: {replicatedJobsStatus: [{name: a, succeeded: 0}, {name: b, succeeded: 1}]}") ==
        yaml("replicatedJobsStatus: [{name: a, succeeded: 2}, {name: b, succeeded: 1}]"));
  CHECK(mirrored("TrainJob", "status: {jobsStatus: [{name: a, succeeded: 2}]}", "status: {a: 1}") ==
        yaml("{a: 1, jobsStatus: [{name: a, succeeded: 2}]}"));
}

}  // namespace
}  // namespace rayferry::adapter
