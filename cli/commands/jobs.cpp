#include <iostream>
#include <list>

#include "cli/commands/commands.h"
#include "cli/inspect/explanation.h"
#include "cli/inspect/fleet_view.h"
#include "kube/client/informer.h"

namespace rayferry::cli {
namespace {

struct Entry {
  JobObjects objects;
  Explanation explanation;
};

// A Listing watches the jobs of one namespace or of all, with their Workloads and Events.
class Listing {
 public:
  Listing(FleetView& view, const std::string& ns)
      : options_(view.options()),
        workloads_(view.session().manager(), kueue::kWorkloads, watching({ns})),
        events_(view.session().manager(), kCoreEvents, watching({.ns = ns, .fields = "reason=Waiting"})) {
    for (const auto& kind : options_.kinds)
      jobs_.emplace_back(view.session().manager(), kind.resource, watching({ns}));
  }

  bool loaded() const {
    const auto answered = [](const kube::Informer& each) {
      return each.synced() || each.failure() != nullptr;
    };
    return answered(workloads_) && answered(events_) && std::ranges::all_of(jobs_, answered);
  }

  // A kind that the cluster lacks or the caller may not read is left out, unless that goes for all.
  const kube::Reply* failure() const {
    if (std::ranges::none_of(jobs_, &kube::Informer::synced)) return jobs_.front().failure();
    for (const kube::Informer& each : jobs_) {
      if (each.failure() != nullptr && !each.failure()->refused()) return each.failure();
    }
    const kube::Reply* failure = workloads_.failure();
    return failure != nullptr && !failure->refused() ? failure : nullptr;
  }

  bool changed() const { return changed_; }

  // Returns the jobs sorted by namespace, and then by age.
  std::vector<Entry> take() {
    changed_ = false;
    std::map<std::string, std::vector<Json>> workloads, events;
    for (const Json& each : workloads_.all()) workloads[kube::controller(each)["uid"].str()].push_back(each);
    for (const Json& each : events_.all()) events[each["involvedObject"]["uid"].str()].push_back(each);
    std::vector<Entry> entries;
    auto kind = options_.kinds.begin();
    for (const kube::Informer& informer : jobs_) {
      for (const Json& job : informer.all()) {
        if (!is_listed(*kind, job)) continue;
        const std::string& uid = kube::uid(job);
        const JobObjects objects{&*kind, job, workload_of(job, workloads[uid]), !workloads_.synced(),
                                 events[uid]};
        entries.push_back({objects, explanation_of(objects)});
      }
      ++kind;
    }
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) {
      return std::pair(kube::ns(entry.objects.job), kube::created(entry.objects.job));
    });
    return entries;
  }

 private:
  kube::InformerOptions watching(kube::Selection selection) {
    return {.selection = std::move(selection),
            .on_change = [this](const Json&, const Json&) { changed_ = true; }};
  }

  // Children inherit the queue label, and so do the copies that run on the manager itself.
  bool is_listed(const adapter::Kind& kind, const Json& job) const {
    if (options_.has_our_origin(job) ||
        adapter::find_kind(options_.kinds, kube::controller(job)["kind"].str()) != nullptr)
      return false;
    return kind.is_managed(job) || !kube::label(job, kueue::kQueueLabel).empty();
  }

  const dispatcher::Options& options_;
  bool changed_ = false;
  kube::Informer workloads_;
  kube::Informer events_;
  std::list<kube::Informer> jobs_;
};

// Prints a job whenever it differs from what was last printed of it.
class Printer {
 public:
  explicit Printer(const Arguments& arguments) : arguments_(arguments) {}

  void print(const std::vector<Entry>& entries, WallTime now) {
    std::map<std::string, Json> present;
    std::vector<Row> rows;
    Json items = Json::array();
    const auto show = [&](const Json& item, const Cell& state) {
      items.push(item);
      rows.push_back(row_of(item, state, now));
    };
    for (const auto& [objects, explanation] : entries) {
      const Json& item = present[kube::uid(objects.job)] = to_json(objects, explanation);
      const auto last = printed_.find(kube::uid(objects.job));
      if (last == printed_.end() || last->second != item) show(item, cell_of(explanation.state));
    }
    for (auto& [uid, item] : printed_) {
      if (!present.contains(uid)) show(item.set("state", "Deleted").set("reason", ""), "Deleted");
    }
    printed_ = std::move(present);
    write(items, std::move(rows));
  }

 private:
  Row row_of(const Json& item, const Cell& state, WallTime now) const {
    return with_namespace(item["namespace"].str(),
                          {lower(item["kind"].str()) + "/" + item["name"].str(), or_dash(item["queue"].str()),
                           or_dash(item["cluster"].str()), state,
                           format_age(now - parse_time(item["created"].str()).value_or(now)),
                           shorten(item["reason"].str(), 120)});
  }

  Row with_namespace(const std::string& ns, Row row) const {
    if (arguments_.on("--all-namespaces")) row.insert(row.begin(), ns);
    return row;
  }

  void write(const Json& items, std::vector<Row> rows) {
    if (!arguments_.has(kOutputFlag.name)) {
      if (!rows.empty() && !std::exchange(has_header_, true)) {
        rows.insert(rows.begin(),
                    with_namespace("NAMESPACE", {"NAME", "QUEUE", "CLUSTER", "STATE", "AGE", "REASON"}));
      }
      std::cout << table_.format(rows);
    } else if (!arguments_.on("--watch")) {
      print_result(arguments_, Json().set("items", items));
    } else {
      for (const Json& item : items.items()) {
        if (arguments_.value(kOutputFlag.name) == "yaml") std::cout << "---\n";
        print_result(arguments_, item);
      }
    }
    std::cout.flush();
  }

  const Arguments& arguments_;
  Table table_{wants_colour()};
  bool has_header_ = false;
  std::map<std::string, Json> printed_;  // The keys are UIDs.
};

void add_live_view(std::vector<Entry>& entries, const dispatcher::Fleet& fleet) {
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
  if (const auto read = arguments.on("--live") ? view.read_all() : Result<>(); !read)
    return problem(read.error());
  Listing listing(view, everywhere ? "" : session.ns());
  session.loop().run_until([&] { return listing.loaded(); });
  if (const kube::Reply* failure = listing.failure()) return problem(cannot("list jobs", *failure));

  Printer printer(arguments);
  std::vector<Entry> entries = listing.take();
  if (arguments.on("--live")) add_live_view(entries, view.fleet());
  printer.print(entries, view.now());
  if (entries.empty() && !arguments.has(kOutputFlag.name)) {
    std::cerr << "No jobs" << (everywhere ? "" : " in the namespace " + printable(session.ns())) << ".\n";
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
          FleetView::flags({kNamespaceFlag,
                            {"--all-namespaces", "", "List the jobs of every namespace", "-A"},
                            {"--watch", "", "Go on printing each job that changes", "-w"},
                            {"--live", "", "Also ask the workers, which needs an admin's access"},
                            kOutputFlag}),
          FleetView::command(jobs)};
}

}  // namespace rayferry::cli
