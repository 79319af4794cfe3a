#include "adapter/pods.h"
#include "adapter/startup.h"
#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/inspect/listing.h"
#include "cli/job/gateway_client.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/record.h"
#include "dispatcher/model/snapshot.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

using namespace dispatcher;

constexpr std::size_t kMaxPods = 3;

// Notes the ConfigMaps and Secrets that the worker lacks, or that it will need of its own if `worker` is
// null. What the caller may not read goes unmentioned.
void check_references(FleetView& view, kube::Api* worker, const Json& job, Explanation& explanation) {
  for (const auto& reference : adapter::references(job, adapter::Optional::kLeftOut)) {
    // The job itself says when a part of its snapshot is missing.
    if (is_snapshot_part(reference.kind, reference.name)) continue;
    const kube::Resource& resource = propagated_resource(reference.kind);
    const kube::Reply original = view.session().call(kube::get(resource, {kube::ns(job), reference.name}));
    const bool labelled = kube::label(original.body, kCopyLabel) == "true";
    const std::string title = reference.kind + " " + reference.name;
    if (worker == nullptr) {
      const std::string lack = original.ok() ? fmt::format("labelled {}=true", kCopyLabel) : "on the manager";
      if (original.absent() || (original.ok() && !labelled))
        explanation.notes.push_back(title + " is not " + lack + ", so the worker must have its own.");
      continue;
    }
    const std::string advice =
        labelled
            ? "It is labelled for copying; run 'rayferry doctor' to see whether the controller may copy it."
        : original.ok()
            ? fmt::format("Label what is missing with {}=true on the manager.", kCopyLabel)
            : fmt::format("Create what is missing on the manager, with the label {}=true.", kCopyLabel);
    // This is a list, because the controller is not allowed to get them.
    const auto named = kube::get_selected(resource, {kube::ns(job), "", "metadata.name=" + reference.name});
    view.ask(*worker, named, [&explanation, title, advice](const kube::Reply& reply) {
      if (!reply.ok() || !reply.body["items"].items().empty()) return;
      explanation.notes.push_back(title + " is missing on " + explanation.cluster + ".");
      explanation.advice = advice;
    });
  }
}

void check_pods(FleetView& view, kube::Api& worker, const Json& copy, Explanation& explanation) {
  const auto pending =
      kube::get_selected(kube::kPods, {.ns = kube::ns(copy), .fields = "status.phase=Pending"});
  view.ask(worker, pending, [&explanation, copy](const kube::Reply& reply) {
    std::size_t shown = 0;
    for (const Json& pod : reply.body["items"].items()) {
      const auto trouble = adapter::is_pod_of(pod, copy) ? adapter::trouble_of(pod) : std::nullopt;
      if (!trouble || contains(explanation.reason, trouble->pod) || ++shown > kMaxPods) continue;
      explanation.notes.push_back(
          fmt::format("Pod {} on {}: {}", kube::name(pod), explanation.cluster, trouble->words));
    }
  });
}

// Returns the job's copy, if the worker that has it can be asked about it.
Json add_live_view(FleetView& view, const JobObjects& objects, Explanation& explanation) {
  // The live view needs the workers' credentials.
  const auto review = access_review("list", kube::kSecrets, "", view.options().kueue_namespace);
  if (!view.session().call(review).body["status"]["allowed"].boolean()) return {};
  if (const auto read = view.read_all(); !read) {
    explanation.notes.push_back("The workers were not looked at: " + read.error());
    return {};
  }
  const Observed observed = view.fleet().observe({objects.kind->name(), kube::key(objects.job)});
  explanation = with_live_view(std::move(explanation), observed);
  const auto copy = std::ranges::find_if(observed.copies, [&](const Copy& each) {
    return !each.is_workload() && each.cluster->name == explanation.cluster;
  });
  return copy == observed.copies.end() || view.fleet().api(explanation.cluster) == nullptr ? Json()
                                                                                           : copy->object;
}

// Only the controller sees the jobs of other namespaces. The result is null if it cannot be asked.
Json place_in_queue(Session& session, const JobObjects& objects) {
  if (!objects.workload) return {};
  return session
      .call(ask_for_summary({session.ns(), objects.workload.queue_name()}, kube::name(objects.workload)))
      .body["place"];
}

// Only the gateway knows whether the log is still there.
void offer_log(Session& session, const JobObjects& objects, Explanation& explanation) {
  const server::Route route{objects.kind->resource.plural, kube::key(objects.job), "log"};
  kube::Request read = kube::get_path(route.target());
  read.query = {{"tailLines", "1"}};
  read.unparsed = true;
  const kube::Reply reply = session.call(read);
  if (reply.ok() || reply.code == server::kTooEarly) {
    explanation.advice =
        fmt::format("Read its log: rayferry logs -n {} {}", session.ns(), job_name(objects.job));
  } else if (reply.code == server::kGone) {
    explanation.notes.push_back(reply.error + ".");
  }
}

Json in_full(const JobObjects& objects, const Explanation& explanation) {
  Json clusters = Json::array();
  for (const auto& [name, reason] : explanation.workers)
    clusters.push(Json::object({{"name", name}, {"reason", reason}}));
  Json attempts = Json::array();
  for (const PastAttempt& attempt : past_attempts(objects.job)) {
    attempts.push(Json::object({{"cluster", attempt.cluster},
                                {"ended", format_time(attempt.termination.time)},
                                {"reason", attempt.termination.message}}));
  }
  return to_json(objects, explanation)
      .set("workload", kube::name(objects.workload))
      .set("clusters", clusters)
      .set("pastAttempts", attempts)
      .set("notes", Json::strings(explanation.notes))
      .set("next", explanation.advice);
}

std::vector<Row> rows_of(const JobObjects& objects, const Explanation& explanation, const Json& place,
                         WallTime now) {
  std::vector<Row> rows;
  const auto section = [&](const std::string& title, std::vector<Row> lines) {
    for (Row& line : lines) {
      if (line.front().text.empty()) continue;
      line.insert(line.begin(), &line == &lines.front() ? title : "");
      rows.push_back(line);
    }
  };
  const Json& job = objects.job;
  section("Job:", {{fmt::format("{} in {}, {} old", job_name(job), kube::ns(job),
                                format_age(now - kube::created(job)))}});
  section("Queue:", {{kube::label(job, kueue::kQueueLabel)}});
  section("State:", {{cell_of(explanation.state)}});
  if (place)
    section("Place:",
            {{fmt::format("{} of {} that wait", place["position"].integer(), place["length"].integer())}});
  section("Cluster:", {{explanation.cluster}});
  const bool said_below =
      !explanation.workers.empty() && explanation.workers == parse_summary(explanation.reason);
  const char* in_short = objects.workload ? "it has quota on the manager, and no worker has taken it yet"
                                          : "no worker has taken it yet";
  section("Reason:", {{said_below ? in_short : explanation.reason}});
  std::vector<Row> clusters, attempts, notes;
  for (const auto& [name, reason] : explanation.workers) clusters.push_back({name, reason});
  for (const PastAttempt& attempt : past_attempts(job)) {
    attempts.push_back(
        {attempt.cluster, fmt::format("ended {} ago: {}", format_age(now - attempt.termination.time),
                                      attempt.termination.message)});
  }
  for (const std::string& note : explanation.notes) notes.push_back({{note, Tone::kWarning}});
  section("Workers:", clusters);
  section("Earlier:", attempts);
  section("Note:", notes);
  section("Next:", {{explanation.advice}});
  return rows;
}

int explain(const Arguments& arguments, FleetView& view) {
  const auto [kind_name, name] = job_argument(arguments);
  const adapter::Kind* kind = adapter::find_kind(view.options().kinds, kind_name);
  if (kind == nullptr || !kube::is_object_name(name)) return wrong_job_argument(arguments);
  const auto objects = read_job_objects(view.session(), *kind, name);
  if (!objects) return problem(objects.error());

  Explanation explanation = explanation_of(*objects);
  if (kind->is_managed(objects->job) && !kind->is_over(objects->job)) {
    if (const Json copy =
            explanation.state == State::kQueued ? Json() : add_live_view(view, *objects, explanation)) {
      kube::Api& worker = *view.fleet().api(explanation.cluster);
      check_references(view, &worker, objects->job, explanation);
      check_pods(view, worker, copy, explanation);
      view.collect();
    } else if (explanation.state != State::kRunning) {
      check_references(view, nullptr, objects->job, explanation);
    }
  }
  if (explanation.state == State::kFailed && kind->is_managed(objects->job) && explanation.advice.empty())
    offer_log(view.session(), *objects, explanation);
  const bool waits = explanation.state == State::kQueued || explanation.state == State::kWaiting;
  const Json place = waits ? place_in_queue(view.session(), *objects) : Json();
  print_result(arguments, in_full(*objects, explanation).set("place", place),
               Table(wants_colour()).format(rows_of(*objects, explanation, place, view.now())));
  return kFine;
}

}  // namespace

Command explain_command() {
  return {"explain", "Say where a job is or why it waits, and what to do next",
          "explain rayjob/train -n research", FleetView::flags({kJobFlag, kNamespaceFlag, kOutputFlag}),
          FleetView::command(explain)};
}

}  // namespace rayferry::cli
