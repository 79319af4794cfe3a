#include "e2e/fakes/script.h"

namespace rayferry::fakes {

Script script_of(const Json& job, std::optional<Duration> default_run_time) {
  const std::string& outcome = kube::annotation(job, kOutcome);
  Script script{outcome.empty() ? default_run_time : 0s, {Outcome::kSucceeded, "Job finished successfully."}};
  if (outcome == "fail") {
    script.exit = {Outcome::kFailed, "Job entrypoint command failed with exit code 1"};
  } else if (outcome == "stop") {
    script.exit = {Outcome::kStopped, "Job was intentionally stopped."};
  } else if (!outcome.empty() && outcome != "succeed") {
    return {0s, {Outcome::kFailed, std::string(kOutcome) + ": expected succeed, fail or stop"}};
  }
  if (const std::string& text = kube::annotation(job, kRunFor); !text.empty()) {
    const auto run_time = parse_duration(text);
    if (!run_time) return {0s, {Outcome::kFailed, std::string(kRunFor) + ": " + run_time.error()}};
    script.run_time = *run_time;
  }
  return script;
}

Duration duration_in(const Json& job, const char* annotation) {
  const auto duration = parse_duration(kube::annotation(job, annotation));
  return duration ? *duration : 0s;
}

const char* ray_status(const std::optional<Exit>& exit) {
  if (!exit) return "RUNNING";
  if (exit->outcome == Outcome::kSucceeded) return "SUCCEEDED";
  return exit->outcome == Outcome::kFailed ? "FAILED" : "STOPPED";
}

}  // namespace rayferry::fakes
