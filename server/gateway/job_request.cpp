#include "server/gateway/job_request.h"

#include "adapter/ray/dashboard.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/record.h"
#include "server/gateway/access_review.h"
#include "server/logs/search.h"
#include "server/logs/source.h"

namespace rayferry::server {
namespace {

// Returns why the job of that Workload will never have a worker as it is, or nothing if it may yet.
std::string why_never(const kueue::Workload& workload) {
  if (workload.is_finished()) return "has failed before it had a worker";
  if (workload.is_deactivated() && kube::annotation(workload, dispatcher::kHeld).empty())
    return "was rejected or deactivated, and will not start";
  if (!kube::annotation(workload, dispatcher::kStuckAnnotation).empty())
    return "cannot run on any worker of its queue";
  if (workload.is_in_missing_queue()) return "is in a queue that does not exist";
  if (workload.can_never_fit()) return "asks for what its queue can never give";
  return workload.is_admitted() && !workload.has_checks() ? "is in a queue that leads to no worker" : "";
}

}  // namespace

void refuse(http::Responder& responder, int code, const std::string& message, const std::string& reason) {
  responder.send(refusal(code, message, reason));
}

void JobRequest::start(Json user, const std::string& verb) {
  responder->on_abandoned([self = shared_from_this()] {});
  ask(clusters.manager->api, review_access(std::move(user), verb, route), &JobRequest::on_review);
}

void JobRequest::on_review(const kube::Reply& reply) {
  if (auto denied = denial(reply)) return responder->send(std::move(*denied));
  ask(clusters.manager->api, kube::get(kind.resource, route.key), &JobRequest::on_job);
}

void JobRequest::on_job(const kube::Reply& reply) {
  if (reply.code == 404)
    return refuse(*responder, 404, "there is no " + title() + " in the namespace " + route.key.ns);
  if (!reply.ok()) return refuse(*responder, 503, "rayferry cannot read " + title() + ": " + reply.error);
  job_ = reply.body;
  over_ = kind.is_over(job_);
  if (!kind.is_managed(job_)) {
    return refuse(*responder, 400,
                  fmt::format("{} is not dispatched, so its pods are on the manager; use kubectl {}", title(),
                              route.subresource == "log"    ? "logs"
                              : route.subresource == "exec" ? "exec"
                                                            : "port-forward"));
  }
  const auto attempt = dispatcher::attempt_of(job_);
  if (!attempt && over_) return gone("ended without a worker");
  if (!attempt) {
    const kube::Selection own{route.key.ns, fmt::format("{}={}", kueue::kJobUidLabel, kube::uid(job_))};
    return ask(clusters.manager->api, kube::get_selected(kueue::kWorkloads, own), &JobRequest::on_workloads);
  }
  worker_ = attempt->cluster;
  const dispatcher::Cluster& worker = clusters.get(worker_);
  if (!clusters.ready() || worker.connecting())
    return refuse(*responder, kTooEarly, "rayferry is connecting to " + worker_);
  watch_worker();
  if (!worker.active()) return;
  const auto link = clusters.link_to(worker_);
  if (!link) return fail({.error = link.error()});
  link_ = *link;
  ask(link_->api, kube::get(kind.resource, dispatcher::job_copy_key(job_, worker)), &JobRequest::on_copy);
}

void JobRequest::on_workloads(const kube::Reply& reply) {
  const std::vector<Json>& workloads = reply.body["items"].items();
  const auto newest = std::ranges::max_element(workloads, {}, kube::created);
  std::string why = newest == workloads.end() ? "" : why_never(kueue::Workload(*newest));
  if (reply.ok() && workloads.empty() && kind.host_of(job_).empty() &&
      kueue::lacks_priority_class(job_, clusters.loop.wall()))
    why = "has no Workload, so its priority class probably does not exist";
  why.empty() ? not_yet("has no worker yet")
              : refuse(*responder, 409, title() + " " + why + "; see 'rayferry explain'");
}

void JobRequest::on_copy(const kube::Reply& reply) {
  if (!reply.ok() && reply.code != 404) return fail(reply);
  if (dispatcher::is_ours(reply.body, clusters.options, clusters.get(dispatcher::kManagerCluster)) &&
      is_annotated_for(job_, reply.body))
    copy_ = reply.body;
  copy_ || over_ ? serve() : not_yet("is on its way to " + worker_);
}

// A quiet program and a dead worker look the same on a stream, so the worker's health must tell.
void JobRequest::watch_worker() {
  const dispatcher::Cluster& worker = clusters.get(worker_);
  if (worker.health.state != dispatcher::Health::kInactive) {
    watch_ = clusters.loop.after(1s, then(&JobRequest::watch_worker));
    return;
  }
  refuse(*responder, 502,
         fmt::format("cannot {} {} on {}: {}", activity(), title(), worker_, worker.health.message),
         over_ ? "" : kWorkerUnreachable);
  responder->abort();
}

void JobRequest::not_yet(const std::string& why) const {
  refuse(*responder, kTooEarly, title() + " " + why, kNotStarted);
}
void JobRequest::gone(const std::string& why) const { refuse(*responder, kGone, title() + " " + why); }

void JobRequest::fail(const kube::Reply& reply) const {
  refuse(*responder, 502, fmt::format("cannot {} {} on {}: {}", activity(), title(), worker_, reply.error),
         reply.code / 100 == 4 && reply.code != 429 ? "" : kWorkerFailed);
}

Json JobRequest::named_pod(const std::vector<Json>& pods) const {
  constexpr std::size_t kMaxNames = 20;
  const std::string name = route.parameter("pod");
  std::vector<std::string> names;
  for (const Json& pod : pods) {
    if (kube::name(pod) == name || (name == "head" && adapter::is_head(pod))) return pod;
    if (names.size() < kMaxNames) names.push_back(kube::name(pod));
  }
  if (pods.empty()) {
    missing("is waiting for its pods on " + worker_, "has ended, and has no pod left on " + worker_);
  } else {
    refuse(*responder, 404,
           fmt::format("{} has no pod {} on {}; it has {}{}", title(), in_quotes(name), worker_,
                       join(names, ", "), pods.size() > kMaxNames ? " and more" : ""));
  }
  return {};
}

void JobRequest::ask(kube::Api& api, kube::Request question, void (JobRequest::*next)(const kube::Reply&)) {
  question.timeout = kWorkerTimeout;
  pending_ = api.send(std::move(question), then(next));
}

}  // namespace rayferry::server
