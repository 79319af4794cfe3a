#include <iostream>

#include "base/yaml.h"
#include "cli/commands/commands.h"
#include "cli/membership/enrolment.h"
#include "kube/meta/selector.h"
#include "kubeconfig/address.h"

namespace rayferry::cli {
namespace {

Result<JoinOptions> join_options(const Arguments& arguments, const FleetView& view) {
  if (!names_worker(arguments))
    return Error{"say how to reach the worker, with --worker-context or --worker-kubeconfig"};
  if (arguments.has("--only") && !arguments.on("--dry-run")) return Error{"--only needs --dry-run"};
  if (arguments.on("--rotate-token") && arguments.on("--dry-run"))
    return Error{"--rotate-token cannot be combined with --dry-run"};
  const auto membership = membership_of(arguments, view);
  if (!membership) return Error{membership.error()};
  JoinOptions options{*membership, worker_permissions(view.options().kinds),
                      arguments.values("--multikueue-config"), arguments.value("--server")};
  options.rotate_token = arguments.on("--rotate-token");
  options.requested = arguments.values("--with");
  for (const std::string& feature : arguments.values("--without")) {
    const std::string dependent = feature == "copying" ? "secrets"
                                  : feature == "logs"  ? "dashboard"
                                                       : feature;
    if (std::ranges::count(options.requested, dependent) > 0)
      return Error{"--with " + dependent + " contradicts --without " + feature};
    options.leave_out(feature);
    options.leave_out(dependent);
  }
  const auto labels = labels_flag(arguments, "--label");
  if (!labels) return Error{labels.error()};
  options.labels = *labels;
  if (arguments.has("--tier")) {
    const std::string tier = arguments.value("--tier");
    if (!parse_integer(tier)) return Error{"--tier: expected a whole number, not " + in_quotes(tier)};
    options.annotations.set(dispatcher::kTier, tier);
  }
  if (arguments.has("--server")) {
    if (const auto url = kubeconfig::parse_server_url(arguments.value("--server")); !url)
      return Error{"--server: " + url.error()};
  }
  for (const std::string& config : arguments.values("--multikueue-config")) {
    if (!kube::is_object_name(config))
      return Error{"--multikueue-config: " + in_quotes(config) + " is not a name"};
  }
  return options;
}

int print_objects(const Arguments& arguments, Json sides) {
  if (arguments.has("--only")) sides.erase(arguments.value("--only") == "worker" ? "manager" : "worker");
  std::string yaml;
  for (const std::string side : {"worker", "manager"}) {
    for (const Json& object : sides[side].items()) {
      yaml += "---\n# On the " + side + ".\n";
      if (object["stringData"])
        yaml += "# The token is in the Secret on the worker. Keep it out of version control.\n";
      yaml.append(trim(to_yaml(object))).append("\n");
    }
  }
  std::cout << (arguments.value(kOutputFlag.name) == "json" ? std::string(trim(sides.pretty())) + "\n"
                                                            : yaml);
  return kFine;
}

int join_worker(const Arguments& arguments, FleetView& view) {
  auto options = join_options(arguments, view);
  if (!options) return wrong_usage(options.error());
  const auto admin = worker_connection(arguments);
  if (!admin) return problem(admin.error());
  options->admin = *admin;
  Editor editor(arguments, view.session());
  if (arguments.on("--dry-run")) {
    const auto objects = enrolment_objects(view, editor, *options);
    return objects ? print_objects(arguments, *objects) : problem(objects.error());
  }
  if (const auto joined = enrol_worker(view, editor, *options); !joined) return problem(joined.error());
  editor.say(options->membership.name + " has joined. To check its queues, run: rayferry doctor");
  return editor.finish();
}

}  // namespace

Command join_command() {
  return {"join", "Make a cluster a worker, or bring its set-up up to date",
          "join w3 --worker-context gpu-east --label region=east",
          with_worker_flags(
              {{"--server", "URL", "The worker's address for the controller, if it differs from yours"},
               {.name = "--multikueue-config",
                .value = "NAME",
                .help = "The MultiKueueConfig to add it to, if there are several",
                .repeated = true},
               {.name = "--label",
                .value = "KEY=VALUE",
                .help = "A label for cluster selectors",
                .repeated = true},
               {"--tier", "N", "Lower tiers fill first (default 100)"},
               {.name = "--with",
                .value = "FEATURE",
                .help = "Also grant exec, or secrets to copy them and to read a dashboard's token",
                .choices = {"secrets", "exec"},
                .repeated = true},
               {.name = "--without",
                .value = "FEATURE",
                .help = "Grant nothing for queues, copying, secrets, logs, dashboard, exec, pods, events or "
                        "interactive",
                .choices = {"queues", "copying", "secrets", "logs", "dashboard", "exec", "pods", "events",
                            "interactive"},
                .repeated = true},
               {"--rotate-token", "",
                "Replace the controller's token, and revoke the old one once the new is in use"},
               {"--dry-run", "", "Print the objects, and change nothing"},
               {.name = "--only",
                .value = "CLUSTER",
                .help = "Print only the objects for the worker, or for the manager",
                .choices = {"worker", "manager"}}}),
          FleetView::command(join_worker)};
}

}  // namespace rayferry::cli
