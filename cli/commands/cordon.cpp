#include "cli/commands/cordon.h"

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/inspect/survey.h"
#include "kube/meta/selector.h"
#include "kueue/names.h"

namespace rayferry::cli {

Result<bool> set_cordon(Session& session, const std::string& worker, bool cordoned) {
  const Error unknown{"there is no worker " + in_quotes(worker) + "; see 'rayferry status'"};
  if (!kube::is_object_name(worker)) return unknown;
  const kube::Reply found = session.call(kube::get(kueue::kMultiKueueClusters, {"", worker}));
  if (!found.ok()) return found.absent() ? unknown : Error{cannot("read the MultiKueueCluster", found)};
  Json wanted = found.body;
  if (cordoned) {
    wanted.set({"metadata", "annotations", dispatcher::kCordoned}, "true");
  } else {
    for (const std::string_view key : {dispatcher::kCordoned, dispatcher::kOutOfService})
      wanted.erase({"metadata", "annotations", key});
  }
  if (wanted == found.body) return false;
  const Json patch = merge_diff(found.body, wanted);
  const kube::Reply reply = session.call(kube::merge_patch(kueue::kMultiKueueClusters, {"", worker}, patch));
  if (!reply.ok()) return Error{cannot("change the MultiKueueCluster", reply)};
  return true;
}

int switch_cordon(const Arguments& arguments, bool cordoned) {
  auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  const std::string worker = arguments.value(kWorkerArgument.name);
  const auto changed = set_cordon(**session, worker, cordoned);
  if (!changed) return problem(changed.error());
  if (!print_structured(arguments,
                        Json::object({{"name", worker}, {"cordoned", cordoned}, {"changed", *changed}}))) {
    std::cout << worker << (*changed ? "" : " already") << (cordoned ? " cordoned\n" : " uncordoned\n");
  }
  return kFine;
}

Command cordon_command() {
  return {"cordon",
          "Send no new jobs to a worker",
          "cordon w1",
          {kWorkerArgument, kOutputFlag},
          [](const Arguments& arguments) { return switch_cordon(arguments, true); }};
}

}  // namespace rayferry::cli
