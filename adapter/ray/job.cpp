#include "adapter/ray/job.h"

#include <cctype>

#include "base/text.h"
#include "kueue/names.h"

namespace rayferry::adapter {

bool is_interactive(const Json& job) {
  const Json& mode = job["spec"]["submissionMode"];
  return mode == "InteractiveMode" || mode == "UserMode";
}

bool was_submitted(const Json& job) {
  return !job["status"]["jobStatus"].str().empty() || job["status"]["endTime"];
}
bool program_has_ended(const Json& job) {
  const Json& status = job["status"]["jobStatus"];
  return status == "SUCCEEDED" || status == "FAILED" || status == "STOPPED";
}
bool program_succeeded(const Json& job) { return job["status"]["jobStatus"] == "SUCCEEDED"; }

std::string_view lines_in_status(const Json& job) {
  // Ray gives ten lines. The limit bounds the work that an odd status can cause.
  constexpr std::int64_t kMaxLines = 100;
  const std::string_view after = cut(job["status"]["message"].str(), "last available logs").second;
  return last_lines(cut(after, "\n").second, kMaxLines);
}

// A traceback's frames are indented, and the exception is the first line after them that is not.
std::string exception_in_status(const Json& job) {
  std::string_view exception;
  bool after_frame = false;
  for (std::string_view rest = lines_in_status(job); !rest.empty();) {
    const auto [line, later] = cut(rest, "\n");
    const std::string_view type = cut(line, ":").first;
    const bool is_name = !type.empty() && std::ranges::all_of(type, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '(' || c == ')';
    });
    if (after_frame && is_name) exception = line;
    after_frame = line.starts_with("  ");
    rest = later;
  }
  return std::string(exception);
}

Json trial_job(const kube::Resource& kind, const std::string& queue) {
  const Json pod =
      R"({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}})"_json;
  const Json ray =
      R"({"entrypoint": "true", "shutdownAfterJobFinishes": true, "rayClusterSpec": {"headGroupSpec": {"rayStartParams": {}}}})"_json;
  const Json spec = kind == kRayJobs ? Json(ray).set({"rayClusterSpec", "headGroupSpec", "template"}, pod)
                                     : Json().set("template", pod);
  return Json().set("spec", spec).set({"metadata", "labels", kueue::kQueueLabel}, queue);
}

}  // namespace rayferry::adapter
