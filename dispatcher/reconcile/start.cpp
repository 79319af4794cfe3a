#include "adapter/elastic.h"
#include "base/text.h"
#include "dispatcher/model/copy_builder.h"
#include "dispatcher/reconcile/stages.h"

namespace rayferry::dispatcher {
namespace {

Step create_job_copy(const Context& c, const Cluster& worker, const Attempt& attempt) {
  Json copy = make_job_copy(c, worker, attempt);
  if (!attempt.has_workload()) copy.edit_at(c.kind->host.steps()) = host_name_on(c, worker);
  return on_worker(Action::kStart, worker, kube::create(c.kind->resource, std::move(copy)),
                   "the job copy is created");
}

void wait_to_see_host(Decision& d, const InformerStatus& hosts) {
  const std::string& kind = adapter::host_kind().name();
  if (!hosts.error.empty()) return d.report(reason::kHostUnreadable(kind, d.host, hosts.error));
  d.plan.status.reason = reason::kLookingForHost(kind, d.host);
}

}  // namespace

Attempt located_on(const Context& c, const Attempt& attempt, const Cluster& worker) {
  Attempt located = attempt.regain_contact();
  if (!worker.identity.empty()) located.cluster_identity = worker.identity;
  if (worker.identity.empty() || located.cluster_address.empty()) located.cluster_address = worker.address;
  if (located.fingerprint.empty()) located.fingerprint = c.kind->fingerprint_of(c.job);
  if (located.chain.empty() && kube::uid(c.workload) == located.workload.uid)
    located.chain = c.workload.chain();
  if (located.own_size.empty() && adapter::is_sized_on_worker(c.job))
    located.own_size = adapter::size_in_spec(c.job);
  return located;
}

std::optional<Step> admission(const Decision& d, const Cluster& worker,
                              const kueue::Workload& workload_copy) {
  if (!d.check || !d.workload.holds_quota()) return std::nullopt;
  const bool is_news = !d.is_ready();
  const bool nominated = d.workload.is_nominated(worker.name);
  // Kueue accepts only a nominee, and another writer may have changed the nominees since the attempt began.
  if (is_news && !nominated && d.workload.cluster_name().empty())
    return d.write_workload_status(Action::kNominate, d.workload.with_nominees({worker.name}),
                                   "the worker has the job");
  const std::string message = reason::kAdmitted(worker.name).message;
  kueue::Workload admitted = d.workload.with_topology_of(workload_copy);
  if (nominated) admitted = admitted.with_cluster_name(worker.name).with_nominees({});
  if (is_news || !d.attempt || !d.attempt->adopted)
    admitted =
        admitted.with_check(d.check.with_state(kueue::CheckState::kReady, d.wall).with_message(message));
  if (admitted == d.workload) return std::nullopt;
  Step step = d.write_workload_status(is_news ? Action::kAdmit : Action::kReport, admitted, message);
  step.worker = worker.name;
  if (is_news) step.event = {d.workload, false, "MultiKueue", message};
  return step;
}

// The ConfigMaps and Secrets go first, then the record, and only then the job copy and the admission.
void begin_attempt(Decision& d, const Cluster& worker, const kueue::Workload& offer) {
  // The id includes the offer's UID, because the job's resourceVersion can repeat after the manager is
  // restored.
  Attempt attempt{worker.name,
                  digest(kube::uid(d.job) + "/" + kube::version(d.job) + "/" + kube::uid(offer))};
  if (offer) attempt.workload = {kube::name(d.workload), kube::uid(d.workload), kube::uid(offer)};
  Step step = d.write_record(Action::kRecord, located_on(d, attempt, worker),
                             offer ? "the worker has admitted the job" : "the worker has the job's host");
  step.then.push_back(create_job_copy(d, worker, attempt));
  if (!offer) step.then.back().event = {d.job, false, "MultiKueue", reason::kRunsOnHost(worker.name).message};
  if (auto admit = admission(d, worker, offer)) step.then.push_back(std::move(*admit));
  d.add(after(propagation(d, worker), std::move(step)));
  d.wait_briefly(reason::kAboutToStart(worker.name));
}

// The first create may never have been sent, or may still arrive. Every create follows a write of the record,
// so a process with an old view of the job cannot send one.
void start_copy(Decision& d, const Remote& remote) {
  const Cluster& worker = remote.worker;
  if (!d.host.empty() && !worker.hosts_informer.synced) return wait_to_see_host(d, worker.hosts_informer);
  if (auto admit = admission(d, worker, remote.workload_copy)) d.add(std::move(*admit));
  const kube::Key key = job_copy_key(d.job, worker);
  const auto has_the_name = [&](const Copy& other) {
    return other.cluster == &worker && !other.is_workload() && kube::key(other.object) == key;
  };
  if (d.find_copy(has_the_name) != nullptr) return;

  const Attempt attempt = d.attempt->doubt_create(d.wall + d.options->late_write_window);
  Step step = d.write_record(Action::kRecord, attempt, "the job copy has not appeared, and is sent again");
  step.then.push_back(create_job_copy(d, worker, attempt));
  step = d.if_no_job_copy(worker, std::move(step));
  if (const Json& admitted = remote.workload_copy)
    step = d.if_copy_unchanged(worker, kueue::kWorkloads, kube::key(admitted), admitted, std::move(step));
  d.add(std::move(step));
}

}  // namespace rayferry::dispatcher
