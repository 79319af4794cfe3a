#include "kube/meta/schema.h"

#include <doctest/doctest.h>

#include "adapter/ray/resources.h"

namespace rayferry::kube {
namespace {

using Paths = std::vector<std::string>;

std::shared_ptr<const Schema> with_spec(const Json& spec, Json definitions = {}) {
  definitions.set("RayJob", R"({"properties":{"metadata":{"type":"object"}},
      "x-kubernetes-group-version-kind":[{"group":"ray.io","version":"v1","kind":"RayJob"}]})"_json);
  definitions.set({"RayJob", "properties", "spec", "properties"}, spec);
  const Json document = Json().set({"components", "schemas"}, definitions);
  CHECK(Schema::from_openapi(document, adapter::kRayClusters) == nullptr);
  return Schema::from_openapi(document, adapter::kRayJobs);
}

Paths pruned(const std::shared_ptr<const Schema>& schema, const Json& spec, const Schema* source = nullptr) {
  return schema->pruned(R"({"kind":"RayJob","metadata":{"name":"a"}})"_json.set("spec", spec), source);
}

TEST_CASE("unknown fields are named through arrays and maps") {
  const auto schema = with_spec(R"({"list":{"items":{"properties":{"a":{}}}},
      "map":{"additionalProperties":{"properties":{"a":{}}}}})"_json);
  CHECK(pruned(schema, R"({"list":[{"a":1},{"b":1}],"map":{"k":{"a":1,"c":false}},"new":{"x":1}})"_json) ==
        Paths{"spec.list[1].b", "spec.map.k.c", "spec.new"});
  CHECK(schema->keeps({"spec", "map", "k", "a"}));
  CHECK_FALSE(schema->keeps({"spec", "managedBy"}));
}

TEST_CASE("preserved and embedded objects keep what they hold, except below their known fields") {
  const auto schema =
      with_spec(R"({"open":{"x-kubernetes-preserve-unknown-fields":true,"properties":{"shut":{}}},
      "pod":{"x-kubernetes-embedded-resource":true}})"_json);
  CHECK(
      pruned(
          schema,
          R"({"open":{"any":{"b":1},"shut":{"b":1}},"pod":{"kind":"Pod","metadata":{"name":"a"},"b":1}})"_json) ==
      Paths{"spec.open.shut.b", "spec.pod.b"});
}

TEST_CASE("references are followed, even if they loop or dangle") {
  const auto schema = with_spec(
      R"({"tree":{"allOf":[{"$ref":"#/components/schemas/Tree"}]},
      "raw":{"$ref":"#/components/schemas/Raw"},"lost":{"$ref":"x"}})"_json,
      R"({"Tree":{"properties":{"child":{"$ref":"#/components/schemas/Tree"}}},"Raw":{"type":"object"}})"_json);
  CHECK(pruned(schema, R"({"tree":{"child":{"child":{}},"b":1},"raw":{"b":1},"lost":{"b":1}})"_json) ==
        Paths{"spec.tree.b"});
}

TEST_CASE("empty values and the source's defaults are forgiven") {
  const auto old = with_spec(R"({"groups":{"items":{}}})"_json);
  const auto source = with_spec(R"({"groups":{"items":{"properties":{"priority":{"default":0}}}}})"_json);
  const Json spec = R"({"a":null,"b":"","c":[],"d":{"e":{}},"groups":[{"priority":0},{"priority":1}]})"_json;
  CHECK(pruned(old, spec, source.get()) == Paths{"spec.groups[1].priority"});
  CHECK(pruned(old, spec) == Paths{"spec.groups[0].priority", "spec.groups[1].priority"});
}

}  // namespace
}  // namespace rayferry::kube
