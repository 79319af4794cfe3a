#include "cli/inspect/listing.h"

#include <fmt/core.h>

#include "cli/support/client.h"

namespace rayferry::cli {

Result<JobObjects> read_job_objects(Session& session, const adapter::Kind& kind, const std::string& name) {
  const kube::Reply job = session.call(kube::get(kind.resource, {session.ns(), name}));
  if (job.absent()) {
    return Error{fmt::format("there is no {} {} in the namespace {}; see 'rayferry jobs', or pass -n",
                             kind.name(), name, session.ns())};
  }
  if (!job.ok()) return Error{cannot("read the " + kind.name(), job)};
  const std::string& uid = kube::uid(job.body);
  const kube::Reply workloads =
      session.list(kueue::kWorkloads, {session.ns(), fmt::format("{}={}", kueue::kJobUidLabel, uid)});
  if (!workloads.ok() && !workloads.refused()) return Error{cannot("list Workloads", workloads)};
  const kube::Reply events =
      session.list(kCoreEvents, {.ns = session.ns(), .fields = "involvedObject.uid=" + uid});
  return objects_of(kind, job.body, workloads.body["items"].items(), workloads.code == 403,
                    events.body["items"].items());
}

Listing::Listing(kube::Api& manager, dispatcher::Options options, const kube::Selection& jobs)
    : options_(std::move(options)),
      workloads_(manager, kueue::kWorkloads, watching({jobs.ns})),
      events_(manager, kCoreEvents, watching({.ns = jobs.ns, .fields = "reason=Waiting"})) {
  for (const auto& kind : options_.kinds) jobs_.emplace_back(manager, kind.resource, watching(jobs));
}

bool Listing::loaded() const {
  const auto answered = [](const kube::Informer& each) { return each.synced() || each.failure() != nullptr; };
  return answered(workloads_) && answered(events_) && std::ranges::all_of(jobs_, answered);
}

const kube::Reply* Listing::failure() const {
  if (std::ranges::none_of(jobs_, &kube::Informer::synced)) return jobs_.front().failure();
  for (const kube::Informer& each : jobs_) {
    if (each.failure() != nullptr && !each.failure()->refused()) return each.failure();
  }
  const kube::Reply* failure = workloads_.failure();
  return failure != nullptr && !failure->refused() ? failure : nullptr;
}

std::vector<ListedJob> Listing::take() {
  changed_ = false;
  std::map<std::string, std::vector<Json>> workloads, events;
  for (const Json& each : workloads_.all()) workloads[kube::controller(each)["uid"].str()].push_back(each);
  for (const Json& each : events_.all()) events[each["involvedObject"]["uid"].str()].push_back(each);
  std::vector<ListedJob> listed;
  auto kind = options_.kinds.begin();
  for (const kube::Informer& informer : jobs_) {
    for (const Json& job : informer.all()) {
      if (!is_listed(*kind, job)) continue;
      const std::string& uid = kube::uid(job);
      const JobObjects objects = objects_of(*kind, job, workloads[uid], !workloads_.synced(), events[uid]);
      listed.push_back({objects, explanation_of(objects)});
    }
    ++kind;
  }
  std::ranges::stable_sort(listed, {}, [](const ListedJob& each) {
    return std::pair(kube::ns(each.objects.job), kube::created(each.objects.job));
  });
  return listed;
}

kube::InformerOptions Listing::watching(kube::Selection selection) {
  return {.selection = std::move(selection),
          .on_change = [this](const Json&, const Json&) { changed_ = true; }};
}

// Children inherit the queue label, and so do the copies that run on the manager itself.
bool Listing::is_listed(const adapter::Kind& kind, const Json& job) const {
  if (options_.has_our_origin(job) ||
      adapter::find_kind(options_.kinds, kube::controller(job)["kind"].str()) != nullptr)
    return false;
  return kind.is_managed(job) || !kube::label(job, kueue::kQueueLabel).empty();
}

}  // namespace rayferry::cli
