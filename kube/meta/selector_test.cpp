#include "kube/meta/selector.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry::kube {
namespace {

bool selects(const std::string& text, const Json& labels) {
  const auto selector = Selector::parse(text);
  REQUIRE_MESSAGE(selector, error_of(selector));
  return selector->matches(labels);
}

TEST_CASE("a selector matches as kubectl's does") {
  const Json labels = R"({"gpu": "h100", "x.io/nodes": "8", "spot": "", "in": "in"})"_json;
  for (const char* text :
       {"", " ", "gpu=h100", " gpu == h100 , spot ", "gpu!=a100", "zone!=a", "gpu in(a100, h100)",
        "zone notin (a)", "!zone", "x.io/nodes>7", "x.io/nodes<10", "spot=", "spot in ()", "in in (in)"}) {
    CHECK_MESSAGE(selects(text, labels), std::string(text));
  }
  for (const char* text : {"gpu=H100", "gpu=h100,zone", "zone=", "!spot", "gpu notin (h100)", "gpu>1",
                           "zone<1", "x.io/nodes>8"}) {
    CHECK_MESSAGE(!selects(text, labels), std::string(text));
  }
}

TEST_CASE("a malformed selector is refused with the cause") {
  CHECK(error_of(Selector::parse("a=b,")) == "expected a label key at the end");
  CHECK(error_of(Selector::parse("a=b c=d")) == "expected a comma at \"c=d\"");
  CHECK(error_of(Selector::parse("a is b")) == "expected =, !=, in, notin, > or < after \"a\"");
  CHECK(error_of(Selector::parse("a in b")) == "expected \"(\" at \"b\"");
  CHECK(error_of(Selector::parse("a in (b")) == "expected a comma or \")\" at the end");
  CHECK(error_of(Selector::parse("a/b/c")) == "\"a/b/c\" is not a label key");
  CHECK(error_of(Selector::parse("a=b&c")) == "\"b&c\" is not a label value");
  CHECK(error_of(Selector::parse("a>b")) == "\"b\" is not a whole number");
  CHECK(!Selector::parse("!a=b"));
}

TEST_CASE("names and label values have Kubernetes' limits") {
  CHECK(is_label_value(""));
  CHECK(is_label_value("A_b.c-" + std::string(57, 'd')));
  CHECK(!is_label_value(std::string(64, 'a')));
  CHECK(!is_label_value("a-"));
  CHECK(is_object_name("a-1." + std::string(249, 'b')));
  CHECK(!is_object_name(std::string(254, 'a')));
  for (const char* name : {"", "A", "a_b", "a.", "a..b", "a.-b", "a/b"}) CHECK(!is_object_name(name));
}

TEST_CASE("property: a requirement and its opposite never agree, and a comma means both") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const auto key = [&] { return dice.pick({"a", "in", "x.io/b"}); };
    const auto value = [&] { return dice.pick({"", "1", "notin"}); };
    Json labels;
    for (auto left = dice.below(4); left > 0; --left) labels.edit(key()) = value();
    const std::string name = key();
    const std::string equal = name + "=" + value();
    const std::string set = fmt::format("({},1)", value());
    REQUIRE(selects(name, labels) != selects("!" + name, labels));
    REQUIRE(selects(name + " in " + set, labels) != selects(name + " notin " + set, labels));
    REQUIRE(selects(equal + ",a", labels) == (selects(equal, labels) && selects("a", labels)));
  }
}

}  // namespace
}  // namespace rayferry::kube
