#include "cli/membership/editor.h"

#include <fmt/core.h>

#include <iostream>

#include "cli/commands/cordon.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

constexpr int kMostTries = 10;

}  // namespace

std::vector<Flag> with_worker_flags(std::vector<Flag> own) {
  own.insert(own.begin(),
             {kWorkerArgument,
              {"--worker-context", "NAME", "The context of an admin of the worker"},
              {"--worker-kubeconfig", "FILE", "Where to find it, if not with the manager's"},
              {"--worker-namespace", "NAME", "Of the ServiceAccount on the worker (default kueue-system)"}});
  own.push_back(kOutputFlag);
  return Survey::flags(std::move(own));
}

bool names_worker(const Arguments& arguments) {
  return !arguments.value("--worker-context").empty() || !arguments.value("--worker-kubeconfig").empty();
}

Result<kubeconfig::Connection> worker_connection(const Arguments& arguments) {
  const std::string file = arguments.value("--worker-kubeconfig");
  return kubeconfig::load(kubeconfig::this_host(), file.empty() ? arguments.value("--kubeconfig") : file,
                          arguments.value("--worker-context"));
}

Result<Membership> membership_of(const Arguments& arguments, const Survey& survey) {
  const Membership membership{
      arguments.value(kWorkerArgument.name), survey.options().kueue_namespace,
      arguments.has("--worker-namespace") ? arguments.value("--worker-namespace") : "kueue-system"};
  for (const std::string& name : {membership.name, membership.worker_namespace}) {
    if (!kube::is_object_name(name))
      return Error{in_quotes(name) + " is not a name: use lower-case letters, digits and dashes"};
  }
  return membership;
}

Result<Json> Editor::edit(kube::Api& cluster, const kube::Resource& resource, const kube::Key& key,
                          const Change& change) {
  const char* side = &cluster == &session_.manager() ? "manager" : "worker";
  kube::Reply reply;
  for (int tries = 0; tries == 0 || ((reply.code == 409 || reply.absent()) && tries < kMostTries); ++tries) {
    reply = session_.call(cluster, kube::get(resource, key));
    if (!reply.ok() && !reply.absent()) break;
    const Json before = reply.ok() ? reply.body : Json();
    Json after = change(before);
    if (!before && !after) return after;
    const char* result = after == before ? "unchanged"
                         : !before       ? "created"
                         : !after        ? "deleted"
                                         : "configured";
    if (after != before) {
      reply = session_.call(cluster, !before  ? kube::create(resource, after)
                                     : !after ? kube::remove_if_unchanged(resource, before)
                                              : kube::update(resource, before, after));
    }
    if (!reply.ok()) continue;
    objects_.push(
        Json::object({{"cluster", side}, {"kind", resource.kind}, {"name", key.str()}, {"result", result}}));
    if (!arguments_.has(kOutputFlag.name))
      std::cout << fmt::format("{:<9}{} {} {}\n", side, resource.kind, printable(key.str()), result)
                << std::flush;
    return after ? reply.body : after;
  }
  return Error{cannot(fmt::format("change {} {} on the {}", resource.kind, key.str(), side), reply)};
}

Result<Json> Editor::ensure(kube::Api& cluster, const Manifest& manifest) {
  return edit(cluster, manifest.resource, kube::key(manifest.object),
              [&](const Json& present) { return merge_patched(present, manifest.object); });
}

void Editor::say(const std::string& line) {
  notes_.push(line);
  if (!arguments_.has(kOutputFlag.name)) std::cout << printable(line) << '\n';
}

int Editor::finish() const {
  print_structured(arguments_, Json::object({{"objects", objects_}, {"notes", notes_}}));
  return kFine;
}

}  // namespace rayferry::cli
