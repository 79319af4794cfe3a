#include "server/webhook.h"

#include <doctest/doctest.h>

#include "base/base64.h"
#include "base/text.h"
#include "dispatcher/model/record.h"
#include "kueue/names.h"

namespace rayferry::server {
namespace {

Json job(const char* api_version = "ray.io/v1", const char* kind = "RayJob") {
  return Json::object({{"apiVersion", api_version}, {"kind", kind}, {"spec", Json::object()}})
      .set({"metadata", "labels", kueue::kQueueLabel}, "fleet");
}

Json owned(Json child, Json owner) {
  return child.set({"metadata", "ownerReferences"}, Json::array({owner.set("controller", true)}));
}

http::Response post(const std::string& body) {
  return review_admission({.method = "POST", .body = body}, {}, {},
                          [](const kube::Key& queue) { return queue.str() == "team/fleet"; });
}

// Null if the job is left alone.
Json patch_for(const Json& object, const char* operation = "CREATE") {
  const Json request =
      Json::object({{"uid", "1"}, {"namespace", "team"}, {"operation", operation}, {"object", object}});
  const Json response = (*Json::parse(post(Json().set("request", request).dump()).body))["response"];
  CHECK(response["uid"] == "1");
  CHECK(response["allowed"] == true);
  return response["patch"] ? Json::parse(from_base64(response["patch"].str()).value())->item(0) : Json();
}

TEST_CASE("managedBy is set where the kind has it, with any missing parent") {
  CHECK(patch_for(job()) ==
        R"({"op": "add", "path": "/spec/managedBy", "value": "kueue.x-k8s.io/multikueue"})"_json);
  const Json torch = job("kubeflow.org/v1", "PyTorchJob");
  CHECK(
      patch_for(torch) ==
      R"({"op": "add", "path": "/spec/runPolicy", "value": {"managedBy": "kueue.x-k8s.io/multikueue"}})"_json);
  CHECK(patch_for(Json(torch).set({"spec", "runPolicy", "suspend"}, true))["path"] ==
        "/spec/runPolicy/managedBy");
}

TEST_CASE("a CronJob's Job is handed over, and so is a TrainJob with its CRD's default") {
  CHECK(patch_for(owned(job("batch/v1", "Job"), job("batch/v1", "CronJob"))));
  CHECK(patch_for(job("trainer.kubeflow.org/v1alpha1", "TrainJob")
                      .set({"spec", "managedBy"}, "trainer.kubeflow.org/trainjob-controller")));
}

TEST_CASE("other queues, chosen controllers, children, copies, other kinds and updates are left alone") {
  CHECK(!patch_for(job().set({"metadata", "labels", kueue::kQueueLabel}, "local")));
  CHECK(!patch_for(job().erase("metadata")));
  CHECK(!patch_for(job().set({"spec", "managedBy"}, "ray.io/kuberay-operator")));
  CHECK(!patch_for(owned(job("ray.io/v1", "RayCluster"), job())));
  CHECK(!patch_for(job().set({"metadata", "labels", kueue::kOriginLabel}, "another-manager")));
  CHECK(!patch_for(job("batch.volcano.sh/v1alpha1", "Job")));
  CHECK(!patch_for(job(), "UPDATE"));
  CHECK(!patch_for(Json()));
}

TEST_CASE("an edit of a running elastic job gets a warning, unless it only resizes the job") {
  Json running = job("batch/v1", "Job")
                     .set({"metadata", "uid"}, "u")
                     .set({"metadata", "annotations", kueue::kElasticJob}, "true");
  running = dispatcher::with_attempt(running, {.cluster = "w1", .id = "1", .workload = {"wl"}});
  const auto warning = [&](const Json& edited) {
    const Json request =
        Json::object({{"uid", "1"}, {"operation", "UPDATE"}, {"oldObject", running}, {"object", edited}});
    return (*Json::parse(post(Json().set("request", request).dump()).body))["response"]["warnings"]
        .item(0)
        .str();
  };
  CHECK(warning(Json(running).set({"spec", "parallelism"}, 3)) == "");
  CHECK(contains(
      warning(Json(running).set({"spec", "template", "spec", "containers"}, R"([{"image": "new"}])"_json)),
      "takes effect only when the job starts again"));
}

TEST_CASE("what is no AdmissionReview is answered with an error") {
  for (const char* body : {"", "{", "[]", R"({"request": 1})"}) CHECK(post(body).status == 400);
  CHECK(review_admission({}, {}, {}, {}).status == 405);
}

}  // namespace
}  // namespace rayferry::server
