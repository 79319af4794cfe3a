#include "kueue/multikueue.h"

#include <doctest/doctest.h>

namespace rayferry::kueue {
namespace {

TEST_CASE("the unusable clusters are read back from their message") {
  const UnusableClusters written{{"w1", "w2"}, {"w3"}};
  const auto read = UnusableClusters::parse(written.message());
  CHECK(read.missing == written.missing);
  CHECK(read.inactive == written.inactive);
  CHECK(UnusableClusters::parse("Inactive clusters: [w3]").missing.empty());
}

}  // namespace

}  // namespace rayferry::kueue
