#include "kube/meta/quantity.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry::kube {
namespace {

std::string rewritten(const Json& value) {
  const auto quantity = parse_quantity(value);
  return quantity ? format_quantity(*quantity) : error_of(quantity);
}

TEST_CASE("a quantity has one shortest form") {
  CHECK(*parse_quantity("1") == kOne);
  CHECK(rewritten("1.5") == "1500m");
  CHECK(rewritten("1.5Gi") == "1536Mi");
  CHECK(rewritten("2147483648") == "2Gi");
  CHECK(rewritten("1E") == "1E");
  CHECK(rewritten("1E3") == "1k");
  CHECK(rewritten("-.5e+1") == "-5");
  CHECK(rewritten("0Gi") == "0");
  CHECK(rewritten(4) == "4");
  CHECK(rewritten(0.1) == "100m");
}

TEST_CASE("a quantity is rounded away from zero, and capped") {
  CHECK(rewritten("0.1n") == "1n");
  CHECK(rewritten("-1e-2000000000") == "-1n");
  CHECK(rewritten("0.0000000001Ki") == "103n");
  CHECK(rewritten("8Ei") == "9223372036854775807");
  CHECK(rewritten("1e2000000000") == "9223372036854775807");
  CHECK(rewritten("0e2000000000") == "0");
}

TEST_CASE("a malformed quantity is refused") {
  CHECK(rewritten("1K") == "\"1K\" is not a quantity such as 500m, 4 or 2Gi");
  for (const char* text :
       {"", ".", "Gi", "1GB", "1 Gi", "1.2.3", "1e", "1e+-3", "--1", "1e1.5", "1e99999999999"}) {
    CHECK_MESSAGE(!parse_quantity(text), std::string(text));
  }
  for (const Json& value : {Json(), Json(true), Json::array(), Json::object()}) CHECK(!parse_quantity(value));
}

TEST_CASE("property: a quantity is its number times its unit, and reads back as written") {
  for (int seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const auto count = static_cast<int>(dice.below(100'000));
    const std::string unit = dice.pick({"u", "m", "", "k", "G", "Ki", "Ti", "e4", "e-2"});
    const Quantity expected = count * *parse_quantity("1" + unit) / 100;
    REQUIRE(*parse_quantity(fmt::format("{}.{:02}{}", count / 100, count % 100, unit)) == expected);
    REQUIRE(*parse_quantity(format_quantity(-expected)) == -expected);
  }
}

}  // namespace
}  // namespace rayferry::kube
