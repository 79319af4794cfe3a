#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "adapter/ray/resources.h"
#include "cli/commands/commands.h"
#include "cli/commands/cordon.h"
#include "cli/inspect/occupancy.h"
#include "cli/inspect/survey.h"
#include "cli/support/table.h"
#include "kueue/names.h"
#include "kueue/workload.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

// The view is live, so looking at it costs no request.
constexpr Duration kLookEvery = 250ms;

// Has Kueue evict the job and queue it again. Nothing if that is under way, or the job has no Workload.
std::optional<kube::Request> requeue_request(const Occupant& job, const Routes& routes,
                                             const std::string& worker, WallTime now) {
  if (!job.placed || !holds_quota(job.workload)) return {};
  for (const Json& check : checks_of(job.workload).items()) {
    if (routes.of_check(check["name"].str()) == nullptr || check["state"] != "Ready") continue;
    const Json retried =
        with_check(job.workload, check["name"].str(), "Retry", worker + " is being drained", now);
    return kube::update_status(kueue::kWorkloads, job.workload, retried);
  }
  return {};
}

std::string_view caveat(const Occupant& job, bool requeue) {
  if (!job.placed) return " (not running there; the controller has yet to take it back)";
  if (requeue) return job.workload ? "" : " (it has no Workload, so it cannot be requeued)";
  const bool ends =
      job.subject.kind != adapter::kRayClusters.kind && job.subject.kind != adapter::kRayServices.kind;
  return ends ? "" : " (it never ends by itself; see --requeue)";
}

class Drain {
 public:
  Drain(const Arguments& arguments, Survey& survey) : arguments_(arguments), survey_(survey) {}

  int run(std::optional<Duration> timeout) {
    Session& session = survey_.session();
    const auto changed = set_cordon(session, worker_, true);
    if (!changed) return problem(changed.error());
    say(worker_ + (*changed ? " cordoned" : " already cordoned"));
    const auto fleet = survey_.read_all();
    if (!fleet) return problem(fleet.error());

    for (const Cluster* each : (*fleet)->workers()) {
      if (each->name == worker_ && !each->active())
        say(
            fmt::format("{} cannot be seen from here, so its jobs wait for it ({}); if it is dead, run "
                        "'rayferry abandon {}'",
                        worker_, each->health.message, worker_));
    }

    const Instant began = session.loop().now();
    for (;; session.wait([] { return false; }, kLookEvery)) {
      if (!(*fleet)->manager().active())
        return problem("lost the manager: " + (*fleet)->manager().health.message + "; run this again");
      const auto worker = std::ranges::count_if((*fleet)->workers(), [&](const Cluster* each) {
        return each->name == worker_ && each->settings.cordoned;
      });
      if (worker == 0) return problem(worker_ + " has been uncordoned or removed meanwhile");
      follow(occupants(**fleet)[worker_]);
      if (left_.empty()) break;
      if (const auto error = arguments_.on("--requeue") ? requeue(**fleet) : std::nullopt)
        return problem(error->value());
      if (timeout && session.loop().now() - began >= *timeout) break;
    }
    return conclude();
  }

 private:
  void say(const std::string& line) const {
    if (!arguments_.has(kOutputFlag.name)) std::cout << printable(line) << '\n' << std::flush;
  }

  void follow(std::vector<Occupant> present) {
    const auto lacks = [](const auto& jobs, const Occupant& job) {
      return std::ranges::count(jobs, job.subject, &Occupant::subject) == 0;
    };
    for (const Occupant& job : left_) {
      if (lacks(present, job))
        say(fmt::format("{} is done with {}; {} left", job.subject.str(), worker_, present.size()));
    }
    for (const Occupant& job : present) {
      if (lacks(left_, job))
        say(fmt::format("waiting for {}{}", job.subject.str(), caveat(job, arguments_.on("--requeue"))));
      const auto earlier = std::ranges::find(left_, job.subject, &Occupant::subject);
      if (!job.awaits.empty() && (earlier == left_.end() || earlier->awaits != job.awaits))
        say(job.subject.str() + ": " + job.awaits);
    }
    left_ = std::move(present);
  }

  std::optional<Error> requeue(const Fleet& fleet) {
    for (const Occupant& job : left_) {
      const auto request = requeue_request(job, fleet.routes(), worker_, survey_.now());
      if (!request) continue;
      const kube::Reply reply = survey_.session().call(*request);
      // The Workload has moved on, and the next look will tell where.
      if (reply.conflict() || reply.absent()) continue;
      if (!reply.ok()) return Error{cannot("requeue " + job.subject.str(), reply)};
      requeued_.push(job.subject.str());
      say(job.subject.str() + " requeued");
    }
    return {};
  }

  int conclude() const {
    Json left = Json::array();
    for (const Occupant& job : left_) left.push(job.subject.str());
    print_structured(arguments_, Json::object({{"name", worker_}, {"requeued", requeued_}, {"left", left}}));
    if (!left_.empty()) {
      return problem(
          fmt::format("{} still has {}, and stays cordoned: {}; run this again{}", worker_,
                      counted(left_.size(), "job"), name_some(left_),
                      arguments_.on("--requeue") ? ", and see 'rayferry doctor'" : ", or with --requeue"));
    }
    say(worker_ + " drained");
    return kFine;
  }

  const Arguments& arguments_;
  Survey& survey_;
  std::string worker_ = arguments_.value(kWorkerArgument.name);
  std::vector<Occupant> left_;
  Json requeued_ = Json::array();
};

int drain(const Arguments& arguments, Survey& survey) {
  const Result<Duration> timeout =
      arguments.has("--timeout") ? parse_duration(arguments.value("--timeout")) : Duration::zero();
  if (!timeout) return wrong_usage("--timeout: " + timeout.error());
  return Drain(arguments, survey).run(*timeout == 0s ? std::nullopt : std::optional(*timeout));
}

}  // namespace

Command drain_command() {
  return {"drain", "Cordon a worker, and wait until it has no jobs", "drain w1 --requeue --timeout 10m",
          Survey::flags({kWorkerArgument,
                         {"--requeue", "", "Stop its jobs, and let them start over elsewhere"},
                         {"--timeout", "DURATION", "Give up after that long, rather than never"},
                         kOutputFlag}),
          Survey::command(drain)};
}

}  // namespace rayferry::cli
