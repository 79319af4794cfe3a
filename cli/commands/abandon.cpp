#include "cli/commands/abandon.h"

#include <fmt/core.h>

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/commands/cordon.h"
#include "cli/inspect/occupancy.h"
#include "cli/support/table.h"
#include "dispatcher/model/attempt.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

constexpr int kMostConflicts = 10;

std::optional<Error> abandon_job(Session& session, const adapter::Kind& kind, const kube::Key& key,
                                 const std::string& worker) {
  kube::Reply reply;
  for (int conflicts = 0; conflicts == 0 || (reply.conflict() && conflicts < kMostConflicts); ++conflicts) {
    reply = session.call(kube::get(kind.resource, key));
    auto attempt = dispatcher::attempt_of(reply.body);
    if (!attempt || attempt->cluster != worker) break;
    attempt->abandoned = true;
    reply =
        session.call(kube::update(kind.resource, reply.body, dispatcher::with_attempt(reply.body, *attempt)));
  }
  if (reply.ok() || reply.absent()) return {};
  return Error{cannot(fmt::format("change the {} {}", kind.name(), key.str()), reply)};
}

bool is_confirmed(const std::string& worker) {
  std::cerr << "A job that still runs there will run twice. Are you sure that " << worker
            << " runs nothing any more? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = lower(trim(answer));
  return answer == "y" || answer == "yes";
}

int abandon(const Arguments& arguments, Survey& survey) {
  const std::string worker = arguments.value(kWorkerArgument.name);
  const auto fleet = survey.read_manager();
  if (!fleet) return problem(fleet.error());
  const std::vector<Occupant> jobs = placed_on(**fleet, worker);
  const bool listed = std::ranges::count((*fleet)->workers(), worker, &dispatcher::Cluster::name) > 0;
  if (!listed && jobs.empty())
    return problem("there is no worker " + in_quotes(worker) +
                   ", and no job waits for one; see 'rayferry status'");

  std::vector<std::string> names;
  names.reserve(jobs.size());
  for (const Occupant& job : jobs) names.push_back(job.subject.str());
  const bool structured = arguments.has(kOutputFlag.name);
  std::ostream& out = structured ? std::cerr : std::cout;
  out << fmt::format("{} has {}{}\n", worker, counted(jobs.size(), "job"),
                     jobs.empty() ? "." : ", which will start again elsewhere:");
  for (const std::string& name : names) out << "  " << name << '\n';
  if (!arguments.on("--yes") && !is_confirmed(worker))
    return problem("nothing was changed; answer y, or pass --yes");

  const auto error = listed ? take_out_of_service(survey.session(), worker)
                            : abandon_jobs(survey.session(), **fleet, worker);
  if (error) return problem(error->value());
  if (!print_structured(arguments, Json::object({{"name", worker}, {"jobs", Json::strings(names)}})))
    std::cout << worker << " abandoned" << (listed ? "; 'rayferry uncordon' takes that back\n" : "\n");
  return kFine;
}

}  // namespace

std::optional<Error> take_out_of_service(Session& session, const std::string& worker) {
  const Json patch = Json().set({"metadata", "annotations", dispatcher::kOutOfService}, "true");
  const kube::Reply reply = session.call(kube::merge_patch(kueue::kMultiKueueClusters, {"", worker}, patch));
  if (reply.ok()) return {};
  return Error{cannot("change the MultiKueueCluster", reply)};
}

std::optional<Error> abandon_jobs(Session& session, const dispatcher::Fleet& fleet,
                                  const std::string& worker) {
  for (const Occupant& job : placed_on(fleet, worker)) {
    const adapter::Kind& kind = *adapter::find_kind(session.environment().options.kinds, job.subject.kind);
    if (auto error = abandon_job(session, kind, job.subject.key, worker)) return error;
  }
  return {};
}

Command abandon_command() {
  return {"abandon", "Say that a worker runs nothing any more, so that its jobs start elsewhere",
          "abandon w1", Survey::flags({kWorkerArgument, {"--yes", "", "Do not ask", "-y"}, kOutputFlag}),
          Survey::command(abandon)};
}

}  // namespace rayferry::cli
