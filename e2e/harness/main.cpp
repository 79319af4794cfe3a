#define DOCTEST_CONFIG_IMPLEMENT
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "e2e/harness/scenario.h"

namespace rayferry::scenarios {
namespace {

bool failed = false;
int tests_started = 0;

// Prints one line for each test, which hack/test reads, and notes whether the present test has failed.
struct ProgressListener : doctest::IReporter {
  explicit ProgressListener(const doctest::ContextOptions&) {}

  void test_case_start(const doctest::TestCaseData& test) override {
    name = test.m_name;
    failed = false;
    ++tests_started;
  }
  void test_case_reenter(const doctest::TestCaseData&) override { failed = false; }
  void log_assert(const doctest::AssertData& assertion) override { failed = failed || assertion.m_failed; }
  void log_message(const doctest::MessageData& message) override {
    failed = failed || (message.m_severity & doctest::assertType::is_warn) == 0;
  }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    fmt::print("{} {:5.1f} s  {}\n", stats.failure_flags == 0 ? "passed" : "FAILED", stats.seconds, name);
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}

  std::string name;
};
REGISTER_LISTENER("progress", 1, ProgressListener);

void leave_out_what_cannot_run(doctest::Context& context) {
  using fleet::env;
  const bool local = env("FLEET_KUBECONFIGS").empty();
  if (!env("FLEET_HAS_CONTROLLER").empty()) context.addFilter("test-suite", "any-controller");
  if (!local) context.addFilter("test-suite-exclude", "local");
  if (!local || env("CRD_DIR").empty()) context.addFilter("test-suite-exclude", "upstream-crds");
  if (!local || env("KUEUE_BIN").empty()) context.addFilter("test-suite-exclude", "real-kueue");
  if (!local || env("RAY_BIN").empty()) context.addFilter("test-suite-exclude", "real-ray");
  if (!local || env("RELEASED_BIN").empty()) context.addFilter("test-suite-exclude", "released");
}

// Several processes can share the tests, each with a fleet of its own. A process claims the next test by
// creating a folder with its number in `claims`, which only one of them can do.
int run_unclaimed_tests(doctest::Context& context, const std::filesystem::path& claims) {
  context.setOption("minimal", true);
  int status = 0;
  for (int number = 1;; ++number) {
    if (!std::filesystem::create_directory(claims / std::to_string(number))) continue;
    context.setOption("first", number);
    context.setOption("last", number);
    const int started_before = tests_started;
    status |= context.run();
    if (tests_started == started_before) return status;
  }
}

}  // namespace

bool test_has_failed() { return failed; }

}  // namespace rayferry::scenarios

int main(int argc, char** argv) try {
  using namespace rayferry;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // This lets progress show through a pipe.
  doctest::Context context(argc, argv);
  scenarios::leave_out_what_cannot_run(context);
  const std::string claims = fleet::env("FLEET_CLAIMS_DIR");
  return claims.empty() ? context.run() : scenarios::run_unclaimed_tests(context, claims);
} catch (const std::exception& error) {
  std::fprintf(stderr, "The tests could not run: %s\n", error.what());
  return 1;
}
