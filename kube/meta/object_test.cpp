#include "kube/meta/object.h"

#include <doctest/doctest.h>

namespace rayferry::kube {
namespace {

TEST_CASE("resource versions order as numbers") {
  CHECK(newer("10", "9"));
  CHECK(newer("1", ""));
  CHECK_FALSE(newer("9", "10"));
  CHECK_FALSE(newer("9", "9"));
}

TEST_CASE("a finalizer is added once and removed without a trace") {
  const Json plain = R"({"metadata":{"name":"a"}})"_json;
  const Json held = with_finalizer(with_finalizer(plain, "x"), "x");
  CHECK(held["metadata"]["finalizers"] == R"(["x"])"_json);
  CHECK(without_finalizer(held, "y") == held);
  CHECK(without_finalizer(held, "x") == plain);
}

TEST_CASE("the controller is the owner that says so") {
  CHECK(controller(
            R"({"metadata":{"ownerReferences":[{"uid":"a"},{"uid":"b","controller":true}]}})"_json)["uid"] ==
        "b");
  CHECK(controller(R"({"metadata":{"ownerReferences":[{"uid":"a"}]}})"_json).is_null());
}

TEST_CASE("a condition's time moves only when its status flips") {
  const WallTime start{1h};
  Json object = with_condition(R"({"metadata":{"generation":3}})"_json, {"Active", true, "A"}, start);
  object = with_condition(object, {"Active", true, "B"}, start + 1min);
  CHECK(condition(object, "Active") == R"({"type":"Active","status":"True","reason":"B","message":"",
      "observedGeneration":3,"lastTransitionTime":"1970-01-01T01:00:00Z"})"_json);
  object = with_condition(object, {"Active", false, "B"}, start + 2min);
  CHECK_FALSE(is_true(object, "Active"));
  CHECK(condition(object, "Active")["lastTransitionTime"] == "1970-01-01T01:02:00Z");
  CHECK(object["status"]["conditions"].items().size() == 1);
}

TEST_CASE("parsing leaves out managedFields under metadata only") {
  const auto parsed =
      Json::parse(R"({"items":[{"metadata":{"a":1,"managedFields":[{"x":{"y":[1,"s"]}},null],"z":2},
      "data":{"managedFields":"kept"}},{"metadata":{"managedFields":7}}],"managedFields":1})",
                  kManagedFields);
  CHECK(*parsed == R"({"items":[{"metadata":{"a":1,"z":2},"data":{"managedFields":"kept"}},{"metadata":{}}],
      "managedFields":1})"_json);
  CHECK_FALSE(Json::parse(R"({"metadata":{"managedFields":)" + std::string(100'000, '['), kManagedFields));
}

TEST_CASE("only the items of the top-level list are handed over") {
  Json items;
  const auto rest = Json::parse_items(R"({"a":[1],"items":[{"items":[2]},[3],"é"],"z":{"items":[4]}})",
                                      "items", {}, [&](Json item) { items.push(std::move(item)); });
  CHECK(items == R"([{"items":[2]},[3],"é"])"_json);
  CHECK(*rest == R"({"a":[1],"items":[],"z":{"items":[4]}})"_json);
}

}  // namespace
}  // namespace rayferry::kube
