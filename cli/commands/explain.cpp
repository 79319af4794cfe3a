#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "adapter/pods.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/inspect/explanation.h"
#include "cli/inspect/survey.h"
#include "dispatcher/reconcile/propagation.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

constexpr std::size_t kMostPods = 3;

Result<Evidence> gather(Session& session, const adapter::Kind& kind, const std::string& name) {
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
  return Evidence{&kind, job.body, workload_of(job.body, workloads.body["items"].items()),
                  workloads.code == 403, events.body["items"].items()};
}

// What the caller may not read goes unmentioned.
void check_references_on_manager(Survey& survey, const Json& job, Story& story) {
  for (const auto& reference : adapter::references(job, adapter::Optional::kLeftOut)) {
    const kube::Reply reply = survey.session().call(
        kube::get(dispatcher::travelling_resource(reference.kind), {kube::ns(job), reference.name}));
    if (!reply.absent() && (!reply.ok() || kube::label(reply.body, kCopyLabel) == "true")) continue;
    story.notes.push_back(
        fmt::format("{} {} is not {}, so the worker must have its own.", reference.kind, reference.name,
                    reply.ok() ? fmt::format("labelled {}=true", kCopyLabel) : "on the manager"));
  }
}

void check_references_on_worker(Survey& survey, kube::Api& worker, const Json& job, Story& story) {
  for (const auto& reference : adapter::references(job, adapter::Optional::kLeftOut)) {
    const kube::Reply original = survey.session().call(
        kube::get(dispatcher::travelling_resource(reference.kind), {kube::ns(job), reference.name}));
    const std::string advice =
        kube::label(original.body, kCopyLabel) == "true"
            ? "It is labelled to travel; run 'rayferry doctor' to see whether the controller may copy it."
        : original.ok()
            ? fmt::format("Label what is missing with {}=true on the manager.", kCopyLabel)
            : fmt::format("Create what is missing on the manager, with the label {}=true.", kCopyLabel);
    // A list, since the controller is granted no get.
    const kube::Selection named{.ns = kube::ns(job), .fields = "metadata.name=" + reference.name};
    survey.ask(worker, kube::get_selected(dispatcher::travelling_resource(reference.kind), named),
               [&story, reference, advice](const kube::Reply& reply) {
                 if (!reply.ok() || !reply.body["items"].items().empty()) return;
                 story.notes.push_back(
                     fmt::format("{} {} is missing on {}.", reference.kind, reference.name, story.cluster));
                 story.advice = advice;
               });
  }
}

// Kueue names the Workload on the pods of every kind; Ray's pods also name their cluster.
bool is_pod_of(const Json& pod, const Json& copy) {
  const std::string& workload = kube::annotation(pod, "kueue.x-k8s.io/workload");
  if (!workload.empty()) {
    return workload == kube::label(copy, kueue::kPrebuiltWorkload) ||
           workload == kube::annotation(copy, kueue::kPrebuiltWorkload);
  }
  const std::string& cluster = kube::label(pod, "ray.io/cluster");
  return !cluster.empty() && (copy["status"]["rayClusterName"] == cluster || kube::name(copy) == cluster);
}

void check_pods(Survey& survey, kube::Api& worker, const Json& copy, Story& story) {
  const auto pending =
      kube::get_selected(kube::kPods, {.ns = kube::ns(copy), .fields = "status.phase=Pending"});
  survey.ask(worker, pending, [&story, copy](const kube::Reply& reply) {
    std::size_t shown = 0;
    for (const Json& pod : reply.body["items"].items()) {
      const std::string trouble = is_pod_of(pod, copy) ? pod_trouble(pod) : "";
      if (trouble.empty() || ++shown > kMostPods) continue;
      story.notes.push_back(fmt::format("Pod {} on {}: {}", kube::name(pod), story.cluster, trouble));
    }
  });
}

// Returns whether the worker that has the job was looked at.
bool look_at_workers(Survey& survey, const Evidence& evidence, Story& story) {
  const auto fleet = survey.read_all();
  if (!fleet) {
    story.notes.push_back("The workers were not looked at: " + fleet.error());
    return false;
  }
  const Subject subject{evidence.kind->name(), kube::key(evidence.job)};
  const Situation situation = (*fleet)->situation(subject);
  story = with_live_view(std::move(story), situation, (*fleet)->plan(subject));
  const auto copy = std::ranges::find_if(situation.copies, [&](const Copy& each) {
    return !each.is_workload() && each.cluster->name == story.cluster;
  });
  kube::Api* worker = (*fleet)->api(story.cluster);
  if (copy == situation.copies.end() || worker == nullptr) return false;
  check_references_on_worker(survey, *worker, evidence.job, story);
  check_pods(survey, *worker, copy->object, story);
  survey.collect();
  return true;
}

Json in_full(const Evidence& evidence, const Story& story) {
  Json clusters = Json::array();
  for (const auto& [name, reason] : story.clusters)
    clusters.push(Json::object({{"name", name}, {"reason", reason}}));
  Json attempts = Json::array();
  for (const Attempt& attempt : past_attempts(evidence.job)) {
    attempts.push(Json::object(
        {{"cluster", attempt.cluster}, {"ended", format_time(attempt.ended)}, {"reason", attempt.ending}}));
  }
  return to_json(evidence, story)
      .set("workload", kube::name(evidence.workload))
      .set("clusters", clusters)
      .set("pastAttempts", attempts)
      .set("notes", Json::strings(story.notes))
      .set("next", story.advice);
}

std::vector<Row> rows_of(const Evidence& evidence, const Story& story, WallTime now) {
  std::vector<Row> rows;
  const auto section = [&](const std::string& title, std::vector<Row> lines) {
    for (Row& line : lines) {
      if (line.front().text.empty()) continue;
      line.insert(line.begin(), &line == &lines.front() ? title : "");
      rows.push_back(line);
    }
  };
  const Json& job = evidence.job;
  section("Job:", {{fmt::format("{} in {}, {} old", job_name(job), kube::ns(job),
                                format_age(now - kube::created(job)))}});
  section("Queue:", {{kube::label(job, kueue::kQueueLabel)}});
  section("State:", {{cell_of(story.state)}});
  section("Cluster:", {{story.cluster}});
  const bool said_below = !story.clusters.empty() && story.clusters == parse_cluster_reasons(story.reason);
  section("Reason:",
          {{said_below ? "it has quota on the manager, and no worker has taken it yet" : story.reason}});
  std::vector<Row> clusters, attempts, notes;
  for (const auto& [name, reason] : story.clusters) clusters.push_back({name, reason});
  for (const Attempt& attempt : past_attempts(job)) {
    attempts.push_back(
        {attempt.cluster, fmt::format("ended {} ago: {}", format_age(now - attempt.ended), attempt.ending)});
  }
  for (const std::string& note : story.notes) notes.push_back({{note, Tone::kWarning}});
  section("Workers:", clusters);
  section("Earlier:", attempts);
  section("Note:", notes);
  section("Next:", {{story.advice}});
  return rows;
}

int explain(const Arguments& arguments, Survey& survey) {
  const std::string wanted = join(arguments.values("JOB"), "/");
  const std::size_t slash = wanted.rfind('/');
  const std::string name = wanted.substr(slash + 1);
  const std::string kind_name = slash == std::string::npos ? "rayjob" : wanted.substr(0, slash);
  const adapter::Kind* kind = adapter::find_kind(survey.options().kinds, kind_name);
  if (kind == nullptr || !kube::is_object_name(name)) {
    return wrong_usage(in_quotes(wanted) + " names no job; write KIND/NAME, such as rayjob/train");
  }
  const auto evidence = gather(survey.session(), *kind, name);
  if (!evidence) return problem(evidence.error());

  Story story = story_of(*evidence);
  if (kind->is_managed(evidence->job) && !kind->is_over(evidence->job)) {
    const bool looked = story.state != State::kQueued && survey.may_see_workers() &&
                        look_at_workers(survey, *evidence, story);
    if (!looked && story.state != State::kRunning) check_references_on_manager(survey, evidence->job, story);
  }
  if (!print_structured(arguments, in_full(*evidence, story))) {
    std::cout << Table(wants_colour()).format(rows_of(*evidence, story, survey.now()));
  }
  return kFine;
}

}  // namespace

Command explain_command() {
  return {"explain", "Say where a job is or why it waits, and what to do next",
          "explain rayjob/train -n research",
          Survey::flags({{.name = "JOB",
                          .value = "KIND/NAME",
                          .help = "The job; a bare name is a RayJob's",
                          .required = true,
                          .repeated = true},
                         kNamespaceFlag,
                         kOutputFlag}),
          Survey::command(explain)};
}

}  // namespace rayferry::cli
