#include <iostream>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/inspect/overview.h"
#include "cli/job/gateway_client.h"
#include "cli/support/client.h"
#include "kube/meta/selector.h"
#include "kueue/view.h"

namespace rayferry::cli {
namespace {

std::string pairs_in(const Json& object, const char* between) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : object.members()) pairs.push_back(key + between + value.str());
  return or_dash(join(pairs, ", "));
}

std::string tables_of(const Json& queues) {
  std::vector<Row> loads{with_load_columns({"QUEUE"})};
  std::vector<Row> flavors{{"QUEUE", "FLAVOR", "NODE LABELS", "LARGEST JOB", "WORKERS"}};
  for (const Json& queue : queues.items()) {
    loads.push_back(with_load({queue["name"].str()}, queue));
    for (const Json& flavor : queue["flavors"].items()) {
      flavors.push_back({queue["name"].str(), flavor["name"].str(), pairs_in(flavor["nodeLabels"], "="),
                         pairs_in(flavor["largest"], " "), join(kueue::strings_in(flavor["workers"]), ",")});
    }
  }
  const std::string second = flavors.size() > 1 ? "\n" + Table(wants_colour()).format(flavors) : "";
  return queues.items().empty() ? "" : Table(wants_colour()).format(loads) + second;
}

int list_queues(const Arguments& arguments) {
  const auto opened = Session::open(arguments);
  if (!opened) return problem(opened.error());
  Session& session = **opened;
  if (!kube::is_object_name(session.ns()))
    return wrong_usage(in_quotes(session.ns()) + " is not a valid namespace");
  const auto local_queues = Client{session}.list(kueue::kLocalQueues, {session.ns()});
  if (!local_queues) return problem(local_queues.error());
  Json items = Json::array();
  for (const Json& queue : *local_queues) {
    kube::Reply reply = session.call(ask_for_summary(kube::key(queue)));
    // The queue has only just been created or deleted.
    if (reply.code == 404 && is_from_gateway(reply)) continue;
    if (!reply.ok()) return problem(with_advice(reply, {.subresource = "summary"}));
    if (reply.body["dispatches"].boolean()) items.push(reply.body.erase("dispatches"));
  }
  print_result(arguments, Json().set("items", items), tables_of(items));
  if (items.items().empty() && !arguments.has(kOutputFlag.name))
    std::cerr << "No queue in the namespace " << session.ns() << " leads to a worker.\n";
  return kFine;
}

}  // namespace

Command queues_command() {
  return {"queues",
          "List your queues with what waits there, and the flavors and sizes that they reach",
          "queues -n research",
          {kNamespaceFlag, kOutputFlag},
          list_queues};
}

}  // namespace rayferry::cli
