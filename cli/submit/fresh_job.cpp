#include "cli/submit/fresh_job.h"

#include <fmt/core.h>

#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "base/text.h"
#include "dispatcher/model/names.h"
#include "dispatcher/model/record.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {

Json as_fresh_job(const adapter::Kind& kind, Json job, const kueue::Workload& workload) {
  job = adapter::before_admission(std::move(job), workload.without_admission_marks().pod_templates());
  job = adapter::with_workload_name(std::move(job), "");
  if (const auto attempt = dispatcher::attempt_of(job))
    job = adapter::with_own_size(std::move(job), attempt->own_size);
  if (kind.resize != nullptr && workload) {
    if (Json resized = kind.resize(job, workload.pod_count())) job = resized;
  }
  for (const adapter::FieldPath& field : kind.generated) job = field.replaced(std::move(job), nullptr);
  if (job["status"]) {
    if (kind.forget_attempt != nullptr) job = kind.forget_attempt(std::move(job));
    for (const adapter::FieldPath& field : kind.run_ids) job = field.replaced(std::move(job), nullptr);
  }

  Json metadata;
  for (const char* field : {"name", "generateName", "namespace"}) {
    if (job["metadata"][field]) metadata.set(field, job["metadata"][field]);
  }
  for (const char* section : {"labels", "annotations"}) {
    for (const auto& [key, value] : job["metadata"][section].members()) {
      const bool was_added = dispatcher::is_job_annotation(key) || key == dispatcher::kAttemptStateLabel ||
                             key == kueue::kPrebuiltWorkload || key == kueue::kReplicaSizes ||
                             key == kueue::kClusterGeneration || kube::is_deployment_claim(key);
      if (!was_added) metadata.set({section, key}, value);
    }
  }
  return job.erase("status").erase_at(kind.suspend.steps()).set("metadata", std::move(metadata));
}

std::string new_job_name(const std::string& stem, Clock& clock) {
  // Kubernetes makes up names from these characters, which spell no words.
  constexpr std::string_view kCharacters = "bcdfghjklmnpqrstvwxz2456789";
  constexpr std::size_t kRandomBytes = 5;
  std::string name;
  for (const char each : lower(stem)) {
    const bool is_letter = each >= 'a' && each <= 'z';
    if (is_letter || (!name.empty() && each >= '0' && each <= '9')) {
      name += each;
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  name = name.empty() ? "job" : name.substr(0, adapter::kMaxNameBytes - kRandomBytes - 1);
  if (name.back() != '-') name += '-';
  for (std::size_t i = 0; i < kRandomBytes; ++i)
    name += kCharacters[static_cast<std::size_t>(clock.random() * kCharacters.size())];
  return name;
}

Result<> check_job_name(const std::string& name) {
  if (kube::is_object_name(name) && name.size() <= adapter::kMaxNameBytes && name.front() >= 'a' &&
      !contains(name, "."))
    return {};
  return Error{fmt::format(
      "{} cannot be a job's name; use at most {} lower-case letters, digits and dashes, with a letter first",
      in_quotes(name), adapter::kMaxNameBytes)};
}

}  // namespace rayferry::cli
