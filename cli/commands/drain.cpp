#include "cli/commands/commands.h"
#include "cli/inspect/occupancy.h"
#include "cli/membership/availability.h"
#include "cli/support/table.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

// The view is live, so looking at it costs no request.
constexpr Duration kLookEvery = 250ms;

// Returns the request that makes Kueue evict the job and queue it again, unless that is under way or the job
// has no Workload.
std::optional<kube::Request> requeue_request(const WorkerJob& job, const Routes& routes,
                                             const std::string& worker, WallTime now) {
  if (!job.placed || !job.workload.holds_quota()) return {};
  for (const kueue::Check& check : job.workload.checks()) {
    // The check of a job that waits to grow is Pending.
    const bool runs = check.is(kueue::CheckState::kReady) ||
                      (job.workload.is_replacement() && job.workload.cluster_name() == worker);
    if (routes.of_check(check.name()) == nullptr || !runs) continue;
    const Json retried = job.workload.with_check(
        check.with_state(kueue::CheckState::kRetry, now).with_message(worker + " is being drained"));
    return kube::update_status(kueue::kWorkloads, job.workload, retried);
  }
  return {};
}

std::string_view caveat(const WorkerJob& job, const adapter::Kind& kind, bool requeue) {
  if (!job.placed) return " (not running there; the controller has yet to take it back)";
  if (requeue) return job.workload ? "" : " (it has no Workload, so it cannot be requeued)";
  return kind.finished.empty() ? " (it never ends by itself; see --requeue)" : "";
}

class Drain {
 public:
  Drain(const Arguments& arguments, FleetView& view) : arguments_(arguments), view_(view) {}

  int run(Duration timeout) {
    Session& session = view_.session();
    const auto changed = set_cordon(session, worker_, true);
    if (!changed) return problem(changed.error());
    say(worker_ + (*changed ? " cordoned" : " already cordoned"));
    if (const auto read = view_.read_all(); !read) return problem(read.error());
    const Fleet& fleet = view_.fleet();
    if (const Cluster& worker = fleet.worker(worker_); !worker.active()) {
      say(
          fmt::format("{0} cannot be seen from here, so its jobs wait for it ({1}); if it is dead, run "
                      "'rayferry abandon {0}'",
                      worker_, worker.health.message));
    }

    if (requeue_) name_jobs_with_nowhere_to_go(fleet);

    for (const Instant began = session.loop().now();; session.sleep(kLookEvery)) {
      if (!fleet.manager().active())
        return problem("lost the manager: " + fleet.manager().health.message + "; run this again");
      if (!is_cordoned(fleet, worker_)) return problem(worker_ + " has been uncordoned or removed meanwhile");
      follow(jobs_by_worker(fleet)[worker_]);
      if (left_.empty()) break;
      if (const auto done = requeue_ ? requeue(fleet) : Result<>(); !done) return problem(done.error());
      if (timeout > 0s && session.loop().now() - began >= timeout) break;
    }
    return conclude();
  }

 private:
  void say(const std::string& line) const { print_progress(arguments_, line); }

  void name_jobs_with_nowhere_to_go(const Fleet& fleet) {
    for (const WorkerJob& job : placed_on(fleet, worker_)) {
      const std::string why = why_nowhere_else(fleet, job, worker_);
      if (why.empty()) continue;
      nowhere_to_go_.push(job.ref.str());
      say(fmt::format("{} has nowhere else to go ({}), and will wait for a worker", job.ref.str(), why));
    }
  }

  void follow(std::vector<WorkerJob> present) {
    const auto lacks = [](const auto& jobs, const WorkerJob& job) {
      return std::ranges::count(jobs, job.ref, &WorkerJob::ref) == 0;
    };
    for (const WorkerJob& job : left_) {
      if (lacks(present, job))
        say(fmt::format("{} is done with {}; {} left", job.ref.str(), worker_, present.size()));
    }
    for (const WorkerJob& job : present) {
      if (lacks(left_, job))
        say(fmt::format("waiting for {}{}", job.ref.str(),
                        caveat(job, *view_.options().kind(job.ref.kind), requeue_)));
      const auto earlier = std::ranges::find(left_, job.ref, &WorkerJob::ref);
      if (!job.awaits.empty() && (earlier == left_.end() || earlier->awaits != job.awaits))
        say(job.ref.str() + ": " + job.awaits);
    }
    left_ = std::move(present);
  }

  Result<> requeue(const Fleet& fleet) {
    for (const WorkerJob& job : left_) {
      const auto request = requeue_request(job, fleet.routes(), worker_, view_.now());
      if (!request) continue;
      const kube::Reply reply = view_.session().call(*request);
      // The Workload has moved on, and the next look will tell where.
      if (reply.conflict() || reply.absent()) continue;
      if (!reply.ok()) return Error{cannot("requeue " + job.ref.str(), reply)};
      requeued_.push(job.ref.str());
      say(job.ref.str() + " requeued");
    }
    return {};
  }

  int conclude() const {
    Json left = Json::array();
    for (const WorkerJob& job : left_) left.push(job.ref.str());
    print_result(
        arguments_,
        Json::object(
            {{"name", worker_}, {"requeued", requeued_}, {"nowhereToGo", nowhere_to_go_}, {"left", left}}));
    if (!left_.empty()) {
      return problem(fmt::format("{} still has {}, and stays cordoned: {}; run this again{}", worker_,
                                 counted(left_.size(), "job"), name_some(left_),
                                 requeue_ ? ", and see 'rayferry doctor'" : ", or with --requeue"));
    }
    say(worker_ + " drained");
    return kFine;
  }

  const Arguments& arguments_;
  FleetView& view_;
  std::string worker_ = arguments_.value(kWorkerArgument.name);
  bool requeue_ = arguments_.on("--requeue");
  std::vector<WorkerJob> left_;
  Json requeued_ = Json::array();
  Json nowhere_to_go_ = Json::array();
};

int drain(const Arguments& arguments, FleetView& view) {
  const auto timeout = duration_flag(arguments, "--timeout", 0s);
  return timeout ? Drain(arguments, view).run(*timeout) : wrong_usage(timeout.error());
}

}  // namespace

Command drain_command() {
  return {"drain", "Cordon a worker, and wait until it has no jobs", "drain w1 --requeue --timeout 10m",
          FleetView::flags({kWorkerArgument,
                            {"--requeue", "", "Stop its jobs, and let them start over elsewhere"},
                            {"--timeout", "DURATION", "Give up after that long, rather than never"},
                            kOutputFlag}),
          FleetView::command(drain)};
}

}  // namespace rayferry::cli
