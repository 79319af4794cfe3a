#include "testing/memory/contract.h"

#include "e2e/harness/scenario.h"

namespace rayferry::scenarios {
namespace {

TEST_SUITE("local") {
  TEST_CASE("a real API server keeps the contract that the in-memory one keeps") {
    memory::check_contract(Stage::get().observed("w2").cluster().api(),
                           [](const std::function<bool()>& done) { fleet::loop().run_until(done); });
  }
}

}  // namespace
}  // namespace rayferry::scenarios
