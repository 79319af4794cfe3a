#include <iostream>

#include "cli/commands/commands.h"
#include "cli/inspect/fleet_view.h"
#include "cli/inspect/listing.h"
#include "dispatcher/model/record.h"

namespace rayferry::cli {
namespace {

Result<std::set<State>> wanted_states(const Arguments& arguments) {
  std::map<std::string, State> states;
  for (int each = 0; each <= static_cast<int>(State::kUnknown); ++each)
    states[lower(cell_of(static_cast<State>(each)).text)] = static_cast<State>(each);
  std::set<State> wanted;
  for (const std::string& name : split(join(arguments.values("--state"), ","), ',')) {
    if (!states.contains(lower(name)))
      return Error{"--state: " + in_quotes(name) + " is not a state, such as Queued, Running or Failed"};
    wanted.insert(states.at(lower(name)));
  }
  return wanted;
}

// Prints a job that is in one of the states whenever it differs from what was last printed of it.
class Printer {
 public:
  // No states stand for all of them.
  Printer(const Arguments& arguments, std::set<State> states)
      : arguments_(arguments), states_(std::move(states)) {}

  // Returns how many jobs it has printed.
  std::size_t print(const std::vector<ListedJob>& jobs, WallTime now) {
    std::map<std::string, Shown> present;
    std::vector<Shown> news;
    for (const auto& [objects, explanation] : jobs) {
      const std::size_t attempts =
          dispatcher::past_attempts(objects.job).size() + (dispatcher::attempt_of(objects.job) ? 1 : 0);
      const Shown& shown =
          present[kube::uid(objects.job)] = {to_json(objects, explanation), cell_of(explanation.state),
                                             attempts, objects.job["spec"]["entrypoint"].str()};
      const auto last = printed_.find(kube::uid(objects.job));
      const bool is_wanted = states_.empty() || states_.contains(explanation.state);
      if (is_wanted && (last == printed_.end() || last->second.item != shown.item)) news.push_back(shown);
    }
    for (auto& [uid, last] : printed_) {
      if (states_.empty() && !present.contains(uid))
        news.push_back(
            {last.item.set("state", "Deleted").set("reason", ""), "Deleted", last.attempts, last.command});
    }
    printed_ = std::move(present);
    format_ == "json" || format_ == "yaml" ? write_items(news) : write_rows(news, now);
    std::cout.flush();
    return news.size();
  }

 private:
  struct Shown {
    Json item;
    Cell state = "";
    std::size_t attempts = 0;
    std::string command;
  };

  void write_items(const std::vector<Shown>& jobs) const {
    Json items = Json::array();
    for (const Shown& job : jobs) items.push(job.item);
    if (!arguments_.on("--watch")) return print_result(arguments_, Json().set("items", items));
    for (const Json& item : items.items()) {
      if (format_ == "yaml") std::cout << "---\n";
      print_result(arguments_, item);
    }
  }

  void write_rows(const std::vector<Shown>& jobs, WallTime now) {
    std::vector<Row> rows;
    if (!jobs.empty() && format_ != "name" && !std::exchange(has_header_, true))
      rows.push_back(columns(
          {"NAMESPACE", "NAME", "QUEUE", "CLUSTER", "STATE", "AGE", "ATTEMPTS", "COMMAND", "REASON"}));
    for (const auto& [item, state, attempts, command] : jobs) {
      const std::string& reason = item["reason"].str();
      rows.push_back(columns({item["namespace"].str(), lower(item["kind"].str()) + "/" + item["name"].str(),
                              or_dash(item["queue"].str()), or_dash(item["cluster"].str()), state,
                              format_age(now - parse_time(item["created"].str()).value_or(now)),
                              std::to_string(attempts), or_dash(shorten(command, 60)),
                              format_ == "wide" ? reason : shorten(reason, 120)}));
    }
    std::cout << table_.format(rows);
  }

  // Picks from all the columns those that were asked for.
  Row columns(Row row) const {
    if (format_ == "name") return {row.at(1)};
    if (format_ != "wide") row.erase(row.end() - 3, row.end() - 1);
    if (!arguments_.on("--all-namespaces")) row.erase(row.begin());
    return row;
  }

  const Arguments& arguments_;
  const std::string format_ = arguments_.value(kOutputFlag.name);
  std::set<State> states_;
  Table table_{wants_colour()};
  bool has_header_ = false;
  std::map<std::string, Shown> printed_;  // The keys are UIDs.
};

void add_live_view(std::vector<ListedJob>& entries, const dispatcher::Fleet& fleet) {
  for (auto& [objects, explanation] : entries) {
    if (!objects.kind->is_managed(objects.job) || objects.kind->is_over(objects.job)) continue;
    const dispatcher::ObjectRef ref{objects.kind->name(), kube::key(objects.job)};
    const bool had_clusters = !explanation.workers.empty();
    explanation = with_live_view(std::move(explanation), fleet.observe(ref));
    std::vector<std::string> news = explanation.notes;
    if (!had_clusters) {
      for (const auto& [cluster, reason] : explanation.workers) news.push_back(cluster + ": " + reason);
    }
    if (!news.empty()) explanation.reason = join(news, "; ");
  }
}

int jobs(const Arguments& arguments, FleetView& view) {
  Session& session = view.session();
  const bool everywhere = arguments.on("--all-namespaces");
  if (arguments.on("--live") && arguments.on("--watch"))
    return wrong_usage("--live cannot be combined with --watch");
  const auto states = wanted_states(arguments);
  if (!states) return wrong_usage(states.error());
  const std::string labels = arguments.value("--selector");
  if (const auto selector = kube::Selector::parse(labels); !selector)
    return wrong_usage("--selector: " + selector.error());
  if (const auto read = arguments.on("--live") ? view.read_all() : Result<>(); !read)
    return problem(read.error());
  Listing listing(session.manager(), view.options(), {everywhere ? "" : session.ns(), labels});
  session.loop().run_until([&] { return listing.loaded(); });
  if (const kube::Reply* failure = listing.failure()) return problem(cannot("list jobs", *failure));

  Printer printer(arguments, *states);
  std::vector<ListedJob> entries = listing.take();
  if (arguments.on("--live")) add_live_view(entries, view.fleet());
  if (printer.print(entries, view.now()) == 0 && !arguments.has(kOutputFlag.name)) {
    std::cerr << (labels.empty() && states->empty() ? "No jobs" : "No such jobs")
              << (everywhere ? "" : " in the namespace " + printable(session.ns())) << ".\n";
  }
  while (arguments.on("--watch") && std::cout) {
    session.loop().run_until([&] { return listing.changed() || listing.failure() != nullptr; });
    if (const kube::Reply* failure = listing.failure()) return problem(cannot("watch jobs", *failure));
    // A job and its Workload change together, but their watches tell of it one after the other.
    session.sleep(100ms);
    printer.print(listing.take(), view.now());
  }
  return kFine;
}

}  // namespace

Command jobs_command() {
  return {"jobs", "List jobs with their queue, cluster, state and reason", "jobs -n research -w",
          FleetView::flags(
              {kNamespaceFlag,
               {"--all-namespaces", "", "List the jobs of every namespace", "-A"},
               {"--selector", "LABELS", "List only the jobs with these labels, such as sweep=lr", "-l"},
               {.name = "--state",
                .value = "STATE,...",
                .help = "List only the jobs in these states",
                .repeated = true},
               {"--watch", "", "Go on printing each job that changes", "-w"},
               {"--live", "", "Also ask the workers, which needs an admin's access"},
               {kOutputFlag.name,
                "FORMAT",
                "Print json, yaml, wide or name",
                "-o",
                {"json", "yaml", "wide", "name"}}}),
          FleetView::command(jobs)};
}

}  // namespace rayferry::cli
