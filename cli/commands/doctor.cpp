#include "cli/commands/commands.h"
#include "cli/inspect/findings.h"

namespace rayferry::cli {
namespace {

constexpr Duration kDefaultExpiryWarning = 168h;
// A Service works only once kube-proxy knows its new pods, and the API server may take 30 seconds to notice.
constexpr Duration kTimeForService = 1min;

// The live view cannot start without these CRDs.
std::vector<Finding> missing_crds(const kube::Reply& discovery) {
  std::vector<Finding> findings;
  for (const auto& resource :
       {kueue::kWorkloads, kueue::kAdmissionChecks, kueue::kMultiKueueConfigs, kueue::kMultiKueueClusters}) {
    if (discovery.body["resources"].find("name", resource.plural)) continue;
    findings.push_back({Finding::kProblem, kManagerName, "CRD " + resource.kind,
                        resource.api_version() + " is not served", "install or upgrade Kueue"});
  }
  return findings;
}

int report(const Arguments& arguments, std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, &Finding::level);
  const std::size_t problems = std::ranges::count(findings, Finding::kProblem, &Finding::level);
  Json items = Json::array();
  std::vector<Row> rows;
  for (const Finding& each : findings) {
    const Cell level =
        each.level == Finding::kProblem ? Cell("problem", Tone::kBad) : Cell("note", Tone::kWarning);
    items.push(Json::object({{"level", level.text},
                             {"cluster", each.cluster},
                             {"object", each.object},
                             {"finding", each.text},
                             {"fix", each.fix}}));
    rows.push_back({level, each.cluster, fmt::format("{}: {}. Fix: {}.", each.object, each.text, each.fix)});
  }
  rows.push_back({problems == 0 ? Cell("No problems.", Tone::kGood)
                                : Cell(counted(problems, "problem") + ".", Tone::kBad)});
  print_result(arguments, Json().set("items", items), Table(wants_colour()).format(rows));
  return problems == 0 ? kFine : kProblem;
}

// Right after an installation or an upgrade, a Service that fails is no problem yet.
Facts gather_settled_facts(const Arguments& arguments, FleetView& view, Duration expiry_warning) {
  Facts facts = gather_facts(view, expiry_warning);
  // The deadline matters if the controller's clock is ahead, or if it keeps restarting.
  const WallTime deadline = facts.now + kTimeForService;
  const auto may_recover = [&] {
    return facts.now < deadline && is_service_starting(facts.manager, facts.now - kTimeForService);
  };
  if (may_recover())
    print_progress(arguments, "The controller has only just started. Waiting for its Service to answer.");
  while (may_recover()) {
    view.session().sleep(2s);
    facts = gather_facts(view, expiry_warning);
  }
  return facts;
}

int doctor(const Arguments& arguments, FleetView& view) {
  const auto warning = duration_flag(arguments, "--expiry-warning", kDefaultExpiryWarning);
  if (!warning) return wrong_usage(warning.error());
  const kube::Reply discovery = view.session().call(kube::get_path(kueue::kWorkloads.group_path()));
  if (!discovery.ok() && discovery.code != 404) return problem(cannot("reach the manager", discovery));
  if (const auto missing = missing_crds(discovery); !missing.empty()) return report(arguments, missing);
  if (const auto read = view.read_all(); !read) return problem(read.error());
  const Facts facts = gather_settled_facts(arguments, view, *warning);
  Diagnosis diagnosis{facts, view.fleet().manager(), view.fleet().workers(), view.fleet().routes()};
  check_manager(diagnosis);
  check_workers(diagnosis);
  diagnosis.findings.insert(diagnosis.findings.end(), facts.findings.begin(), facts.findings.end());
  return report(arguments, diagnosis.findings);
}

}  // namespace

Command doctor_command() {
  return {"doctor", "Check the whole set-up, and say how to fix what is wrong",
          "doctor --expiry-warning 720h",
          FleetView::flags(
              {{"--expiry-warning", "DURATION", "Report credentials that expire this soon (default 168h)"},
               {"--replace-multikueue", "", "Pass this if the controller runs with the same flag"},
               kOutputFlag}),
          FleetView::command(doctor)};
}

}  // namespace rayferry::cli
