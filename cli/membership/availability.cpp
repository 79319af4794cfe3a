#include "cli/membership/availability.h"

#include "cli/inspect/occupancy.h"
#include "dispatcher/model/record.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {

Result<bool> set_cordon(Session& session, const std::string& worker, bool cordoned) {
  const Error unknown{"there is no worker " + in_quotes(worker) + "; see 'rayferry status'"};
  if (!kube::is_object_name(worker)) return unknown;
  const auto change = [&](Json entry) -> Result<Json> {
    if (!entry) return unknown;
    if (cordoned) return entry.set({"metadata", "annotations", dispatcher::kCordoned}, "true");
    return entry.erase({"metadata", "annotations", dispatcher::kCordoned})
        .erase({"metadata", "annotations", dispatcher::kOutOfService});
  };
  const auto edit = Client{session}.edit(kueue::kMultiKueueClusters, {"", worker}, change);
  return edit ? Result<bool>(edit->changed) : Error{edit.error()};
}

int switch_cordon(const Arguments& arguments, bool cordoned) {
  auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  const std::string worker = arguments.value(kWorkerArgument.name);
  const auto changed = set_cordon(**session, worker, cordoned);
  if (!changed) return problem(changed.error());
  print_result(arguments, Json::object({{"name", worker}, {"cordoned", cordoned}, {"changed", *changed}}),
               worker + (*changed ? "" : " already") + (cordoned ? " cordoned\n" : " uncordoned\n"));
  return kFine;
}

Result<> take_out_of_service(Session& session, const std::string& worker) {
  const Json patch = Json().set({"metadata", "annotations", dispatcher::kOutOfService}, "true");
  const kube::Reply reply = session.call(kube::merge_patch(kueue::kMultiKueueClusters, {"", worker}, patch));
  if (reply.ok()) return {};
  return Error{cannot("change the MultiKueueCluster", reply)};
}

Result<> abandon_jobs(FleetView& view, const std::string& worker) {
  const auto abandoned = [&](const Json& job) {
    auto attempt = dispatcher::attempt_of(job);
    if (!attempt || attempt->cluster != worker) return job;
    attempt->abandoned = true;
    return dispatcher::with_attempt(job, *attempt);
  };
  for (const WorkerJob& job : placed_on(view.fleet(), worker)) {
    const auto edit =
        view.manager().edit(view.options().kind(job.ref.kind)->resource, job.ref.key, abandoned);
    if (!edit) return Error{edit.error()};
  }
  return {};
}

}  // namespace rayferry::cli
