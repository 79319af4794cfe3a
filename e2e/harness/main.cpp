#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdio>

#include "e2e/harness/scenario.h"

namespace rayferry::scenarios {
namespace {

bool failed = false;

struct FailureListener : doctest::IReporter {
  explicit FailureListener(const doctest::ContextOptions&) {}

  void test_case_start(const doctest::TestCaseData&) override { failed = false; }
  void test_case_reenter(const doctest::TestCaseData&) override { failed = false; }
  void log_assert(const doctest::AssertData& assertion) override { failed = failed || assertion.m_failed; }
  void log_message(const doctest::MessageData& message) override {
    failed = failed || (message.m_severity & doctest::assertType::is_warn) == 0;
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_end(const doctest::CurrentTestCaseStats&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}
};
REGISTER_LISTENER("failures", 1, FailureListener);

}  // namespace

bool test_has_failed() { return failed; }

}  // namespace rayferry::scenarios

int main(int argc, char** argv) {
  using rayferry::fleet::env;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // So that progress shows through a pipe.
  doctest::Context context(argc, argv);
  const bool local = env("FLEET_KUBECONFIGS").empty();
  if (!env("FLEET_HAS_CONTROLLER").empty()) context.addFilter("test-suite", "any-controller");
  if (!local) context.addFilter("test-suite-exclude", "local");
  if (!local || env("CRD_DIR").empty()) context.addFilter("test-suite-exclude", "upstream-crds");
  if (!local || env("KUEUE_BIN").empty()) context.addFilter("test-suite-exclude", "real-kueue");
  if (!local || env("RAY_BIN").empty()) context.addFilter("test-suite-exclude", "real-ray");
  if (!local || env("RELEASED_BIN").empty()) context.addFilter("test-suite-exclude", "released");
  return context.run();
}
