#include "e2e/harness/fleet/programs.h"

#include "adapter/ray/resources.h"
#include "e2e/fakes/script.h"
#include "e2e/harness/fleet/wait.h"

namespace rayferry::fleet {
namespace {

// Each attempt of a RayJob has a Ray cluster of its own.
std::string attempt_of(const Json& job) { return kube::uid(job) + job["status"]["rayClusterName"].str(); }

}  // namespace

const Programs::Program* Programs::find(const Json& job) const {
  const auto found = programs_.find(attempt_of(job));
  return found == programs_.end() ? nullptr : &found->second;
}

void Programs::run(const Json& job, const Json& pod) {
  const auto [entry, is_new] =
      programs_.try_emplace(attempt_of(job), Program{job, loop().now(), kube::uid(pod)});
  entry->second.pods.insert(kube::uid(pod));
  if (is_new) options_.on_start(job);
}

std::optional<Duration> Programs::play(const Json& job) {
  const auto found = programs_.find(attempt_of(job));
  const bool is_endless =
      job["kind"] == adapter::kRayClusters.kind || job["kind"] == adapter::kRayServices.kind;
  if (found == programs_.end() || found->second.exit || is_endless) return {};
  const auto script = fakes::script_of(job, options_.default_run_time);
  if (!script.run_time) return {};
  const Duration left = found->second.since + *script.run_time - loop().now();
  if (left > 0s) return left;
  end(found->second, script.exit);
  return {};
}

void Programs::stop(const Json& job) {
  const auto found = programs_.find(attempt_of(job));
  if (found != programs_.end()) end(found->second, {fakes::Outcome::kStopped});
}

void Programs::leave(const Json& pod) {
  for (auto each = programs_.begin(); each != programs_.end();) {
    Program& program = each->second;
    const bool is_cut_short = program.pods.erase(kube::uid(pod)) > 0 && program.pods.empty() && !program.exit;
    if (is_cut_short) options_.on_stop(program.job);
    each = is_cut_short ? programs_.erase(each) : std::next(each);
  }
}

void Programs::forget(const Json& job) {
  if (const Program* program = find(job); program != nullptr && program->exit)
    programs_.erase(attempt_of(job));
}

void Programs::end(Program& program, fakes::Exit exit) const {
  if (program.exit) return;
  program.exit = std::move(exit);
  program.exited = loop().now();
  options_.on_stop(program.job);
}

}  // namespace rayferry::fleet
