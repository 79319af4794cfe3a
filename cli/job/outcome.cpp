#include "cli/job/outcome.h"

#include <fmt/core.h>

#include <iostream>

#include "cli/job/log_reader.h"
#include "cli/support/client.h"

namespace rayferry::cli {
namespace {

// A job and its Workload have separate watches, so for a moment they may show a state that never was.
constexpr Duration kTimeToSettle = 1s;

struct Awaited {
  std::string uid;
  std::optional<Instant> hopeless_since;
  std::string state;
};

std::string describe(const Explanation& explanation) {
  return cell_of(explanation.state).text + (explanation.reason.empty() ? "" : ": " + explanation.reason);
}

}  // namespace

bool will_not_run(const ListedJob& job, WallTime now) {
  const auto& [objects, explanation] = job;
  if (explanation.state == State::kInactive)
    return kube::annotation(objects.workload, dispatcher::kHeld).empty();
  if (explanation.state != State::kQueued) return explanation.state == State::kStuck;
  return !objects.workload && kueue::lacks_priority_class(objects.job, now);
}

Result<bool> await_outcomes(Session& session, const std::vector<JobName>& jobs,
                            std::optional<Duration> timeout, std::ostream& out) {
  dispatcher::Options options{.kinds = {}};
  std::map<std::string, Awaited> awaited;
  for (const JobName& job : jobs) {
    if (options.kind(job.kind->name()) == nullptr) options.kinds.push_back(*job.kind);
    awaited[job.str()];
  }
  const Instant began = session.loop().now();
  Listing listing(session.manager(), options,
                  {.ns = session.ns(), .fields = jobs.size() == 1 ? "metadata.name=" + jobs[0].name : ""});
  session.loop().run_until([&] { return listing.loaded(); });
  if (const kube::Reply* failure = listing.failure()) return Error{cannot("watch the jobs", *failure)};

  bool all_succeeded = true;
  for (;;) {
    const Instant now = session.loop().now();
    std::map<std::string, ListedJob> present;
    for (ListedJob& job : listing.take()) present[job_name(job.objects.job)] = std::move(job);
    for (auto next = awaited.begin(); next != awaited.end();) {
      auto& [name, known] = *next;
      const ListedJob& job = present[name];
      if (known.uid.empty()) known.uid = kube::uid(job.objects.job);
      if (known.uid.empty())
        return Error{fmt::format("there is no {} in a queue in the namespace {}", name, session.ns())};
      const bool is_deleted = known.uid != kube::uid(job.objects.job);
      const State state = is_deleted ? State::kFailed : job.explanation.state;
      known.state = is_deleted ? "Deleted" : describe(job.explanation);
      known.hopeless_since = will_not_run(job, session.loop().wall())
                                 ? std::optional(known.hopeless_since.value_or(now))
                                 : std::nullopt;
      if (state != State::kSucceeded && state != State::kFailed &&
          known.hopeless_since.value_or(now) + kTimeToSettle > now) {
        ++next;
        continue;
      }
      all_succeeded = all_succeeded && state == State::kSucceeded;
      out << printable(name + " " + known.state) << '\n' << std::flush;
      next = awaited.erase(next);
    }
    if (awaited.empty()) return all_succeeded;
    if (timeout && now >= began + *timeout) break;
    // The watches outlast an outage of the manager, but not the loss of the right to use them.
    if (const kube::Reply* failure = listing.failure();
        failure != nullptr && (failure->code == 401 || failure->refused()))
      return Error{cannot("watch the jobs", *failure)};
    session.wait([&] { return listing.changed(); }, kTimeToSettle);
    session.sleep(100ms);
  }
  for (const auto& [name, known] : awaited) out << printable(name + " " + known.state) << '\n';
  return Error{fmt::format("timed out after {}, with {} still to end", format_duration(*timeout),
                           counted(awaited.size(), "job"))};
}

int follow_new_job(const Arguments& arguments, Session& session, const JobName& job) {
  if (arguments.on(kNoWaitFlag.name)) {
    std::cout << job.str() << '\n';
    return kFine;
  }
  std::cerr << job.str() << " is submitted. Ctrl-C leaves it running.\n";
  const server::Route route{job.kind->resource.plural, {session.ns(), job.name}, "log"};
  // The outcome decides the exit status, even if the output cannot be shown.
  if (const auto shown = print_log(session, route, {.follow = true, .outwaits_worker = true}); !shown)
    problem(shown.error());
  const Result<bool> succeeded = await_outcomes(session, {job}, std::nullopt, std::cerr);
  return !succeeded ? problem(succeeded.error()) : *succeeded ? kFine : kProblem;
}

}  // namespace rayferry::cli
