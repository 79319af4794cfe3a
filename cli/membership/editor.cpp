#include "cli/membership/editor.h"

#include "cli/membership/availability.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {

std::vector<Flag> with_worker_flags(std::vector<Flag> own) {
  own.insert(
      own.begin(),
      {kWorkerArgument,
       {"--worker-context", "NAME", "The kubeconfig context with admin access to the worker"},
       {"--worker-kubeconfig", "FILE", "The file with that context, if it is not the manager's kubeconfig"},
       {"--worker-namespace", "NAME",
        "The namespace of the ServiceAccount on the worker (default kueue-system)"}});
  own.push_back(kOutputFlag);
  return FleetView::flags(std::move(own));
}

bool names_worker(const Arguments& arguments) {
  return !arguments.value("--worker-context").empty() || !arguments.value("--worker-kubeconfig").empty();
}

Result<kubeconfig::Connection> worker_connection(const Arguments& arguments) {
  const std::string file = arguments.value("--worker-kubeconfig");
  return kubeconfig::load(kubeconfig::this_host(), file.empty() ? arguments.value("--kubeconfig") : file,
                          arguments.value("--worker-context"));
}

Result<Membership> membership_of(const Arguments& arguments, const FleetView& view) {
  const Membership membership{
      arguments.value(kWorkerArgument.name), view.options().kueue_namespace,
      arguments.has("--worker-namespace") ? arguments.value("--worker-namespace") : "kueue-system"};
  for (const std::string& name : {membership.name, membership.worker_namespace}) {
    if (!kube::is_object_name(name))
      return Error{in_quotes(name) + " is not a name: use lower-case letters, digits and dashes"};
  }
  return membership;
}

Result<std::unique_ptr<kube::Api>> connect_as_admin(FleetView& view, const kubeconfig::Connection& admin,
                                                    const std::string& path, const std::string& missing) {
  auto worker = view.session().connect(admin);
  if (!worker) return worker;
  kube::Request probe = kube::get_path(path);
  probe.timeout = view.timeout();
  const kube::Reply reply = view.session().call(**worker, probe);
  if (reply.ok()) return worker;
  return Error{reply.code == 404 && !missing.empty() ? missing : cannot("reach the worker", reply)};
}

Result<Json> Editor::edit(kube::Api& cluster, const kube::Resource& resource, const kube::Key& key,
                          const Client::Change& change) {
  const std::string role = &cluster == &session_.manager() ? "manager" : "worker";
  const std::string side = worker_name.empty() ? role : worker_name;
  const auto edit = Client{session_, cluster, "the " + role}.edit(resource, key, change);
  if (!edit) return Error{edit.error()};
  if (!edit->before && !edit->after) return Json();
  const char* result = !edit->changed  ? "unchanged"
                       : !edit->before ? "created"
                       : !edit->after  ? "deleted"
                                       : "configured";
  objects_.push(
      Json::object({{"cluster", side}, {"kind", resource.kind}, {"name", key.str()}, {"result", result}}));
  print_progress(arguments_, fmt::format("{:<8} {} {} {}", side, resource.kind, key.str(), result));
  return edit->after;
}

Result<> Editor::remove(kube::Api& cluster, const Manifest& manifest,
                        const std::function<bool(const Json&)>& test) {
  const auto left = edit(cluster, manifest.resource, kube::key(manifest.object),
                         [&](const Json& present) { return test(present) ? Json() : present; });
  return left ? Result<>() : Error{left.error()};
}

Result<Json> Editor::ensure(kube::Api& cluster, const Manifest& manifest) {
  return edit(cluster, manifest.resource, kube::key(manifest.object),
              [&](const Json& present) { return merge_patched(present, manifest.object); });
}

void Editor::say(const std::string& line) {
  notes_.push(line);
  print_progress(arguments_, line);
}

int Editor::finish() const {
  print_result(arguments_, Json::object({{"objects", objects_}, {"notes", notes_}}));
  return kFine;
}

}  // namespace rayferry::cli
