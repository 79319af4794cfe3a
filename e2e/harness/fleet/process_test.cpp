#include "e2e/harness/fleet/process.h"

#include <doctest/doctest.h>

#include "e2e/harness/fleet/wait.h"

namespace rayferry::fleet {
namespace {

TEST_CASE("a command gets its input and environment, and gives its output, errors and status") {
  const Outcome outcome = run(
      {.args = {"sh", "-c", R"(cat; echo "$WORD" >&2; exit 3)"}, .env = {{"WORD", "a b"}}, .input = "in"});
  CHECK(outcome.out == "in");
  CHECK(outcome.err == "a b\n");
  CHECK(outcome.status == 3);
}

TEST_CASE("a missing program is an error that says how to get it") {
  CHECK_THROWS_WITH(run({{"no-such-program"}}),
                    "no-such-program is in neither KUBEBUILDER_ASSETS nor PATH; hack/setup installs it");
}

TEST_CASE("a process that was killed reports its signal, as a shell would") {
  Process process({{"sleep", "600"}}, scratch("sleep.log"));
  CHECK(process.stop(SIGKILL) == 128 + SIGKILL);
  CHECK_THROWS(process.require_running());
}

TEST_CASE("a process does not outlive its owner") {
  const int pid = Process({{"sleep", "600"}}, scratch("sleep.log")).pid();
  CHECK(kill(pid, 0) == -1);
}

TEST_CASE("the tail of a file is its last lines") {
  const std::string file = write_file(scratch("lines"), "a\nb\nc\n");
  CHECK(tail(file, 2) == "b\nc\n");
  CHECK(tail(file, 9) == "a\nb\nc\n");
  CHECK(tail(scratch("absent"), 2).empty());
}

TEST_CASE("a wait that is in vain names what it waited for") {
  CHECK_THROWS_WITH(await(
                        "rain", [] { return false; }, 10ms),
                    "waited 10ms in vain for rain");
}

}  // namespace
}  // namespace rayferry::fleet
