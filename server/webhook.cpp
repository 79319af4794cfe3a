#include "server/webhook.h"

#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "base/base64.h"
#include "dispatcher/model/record.h"

namespace rayferry::server {
namespace {

// TrainJob's CRD fills this in, so it tells nothing of what the user wants.
constexpr std::string_view kFilledIn = "trainer.kubeflow.org/trainjob-controller";

// The result is null unless the object, or the reference to one, is of one of these kinds.
const adapter::Kind* kind_of(const Json& object, const std::vector<adapter::Kind>& kinds) {
  const std::string group(cut(object["apiVersion"].str(), "/").first);
  return adapter::find_kind(kinds, group + "/" + object["kind"].str());
}

bool should_hand_over(const Json& job, const adapter::Kind& kind, const dispatcher::Options& options) {
  const std::string& managed_by = kind.managed_by.of(job).str();
  const bool chosen = !managed_by.empty() && managed_by != kFilledIn;
  const bool is_copy = !kube::label(job, kueue::kOriginLabel).empty();
  // A child inherits its parent's queue label, and has to run where the parent does.
  const Json& owner = kube::controller(job);
  const bool is_child =
      kind_of(owner, options.kinds) != nullptr || kind_of(owner, adapter::built_in_kinds()) != nullptr;
  return !chosen && !is_copy && !is_child;
}

// A JSON Patch cannot add below a member that is absent, so this adds the topmost that is.
Json patch_setting(const Json& job, std::span<const std::string> path, const Json& value) {
  std::size_t depth = 1;
  while (depth < path.size() && job.at(path.first(depth)).is_object()) ++depth;
  std::string pointer;
  for (const std::string& step : path.first(depth)) {
    pointer += '/';
    for (const char c : step) pointer += c == '~' ? "~0" : c == '/' ? "~1" : std::string(1, c);
  }
  Json added;
  added.edit_at(path.subspan(depth)) = value;
  return Json::array({Json::object({{"op", "add"}, {"path", pointer}, {"value", added}})});
}

// Returns what the author of an edit should know about its effect on the running job, if anything.
std::string warning_for_edit(const Json& before, const Json& after, const adapter::Kind& kind) {
  const auto attempt = dispatcher::attempt_of(before);
  if (!attempt || attempt->termination || !attempt->has_workload() || kind.is_over(before)) return "";
  if (adapter::is_elastic(before)) {
    if (adapter::needs_new_workload(adapter::without_size(before), adapter::without_size(after)))
      return "this edit takes effect only when the job starts again, which it may do at once or when it next "
             "grows";
    if (!adapter::is_sized_on_worker(before) || adapter::size_in_spec(before) == adapter::size_in_spec(after))
      return "";
    return "this edit will be undone, since the job keeps the size that its Ray cluster has on " +
           attempt->cluster;
  }
  if (!adapter::needs_new_workload(before, after)) return "";
  return fmt::format(
      "this edit stops the {} on {}, and starts it again from the beginning{}", kind.name(), attempt->cluster,
      kind.can_be_elastic
          ? fmt::format("; only a job that is created with {}=true is resized in place", kueue::kElasticJob)
          : "");
}

Json respond(const Json& request, const dispatcher::Options& options, const dispatcher::Cluster& manager,
             const IsDispatched& is_dispatched) {
  Json response = Json::object({{"uid", request["uid"]}, {"allowed", true}});
  const Json& job = request["object"];
  const adapter::Kind* kind = kind_of(job, options.kinds);
  if (request["operation"] == "UPDATE" && kind != nullptr) {
    const std::string warning = warning_for_edit(request["oldObject"], job, *kind);
    return warning.empty() ? response : response.set("warnings", Json::strings({warning}));
  }
  // A job for a namespace's default LocalQueue has the label too: Kueue's webhook adds it before ours is
  // called.
  const kube::Key queue{request["namespace"].str(), kube::label(job, kueue::kQueueLabel)};
  if (request["operation"] != "CREATE" || kind == nullptr || queue.name.empty()) return response;
  if (!should_hand_over(job, *kind, options)) return response;
  // Nobody can add managedBy later, so its author should know now.
  if (manager.quota.has_synced() && !manager.quota.has(queue)) {
    return response.set("warnings",
                        Json::strings({"there is no LocalQueue " + in_quotes(queue.name) +
                                       " in this namespace, so rayferry will not dispatch this job"}));
  }
  if (!is_dispatched(queue)) return response;

  if (manager.lacks_managed_by(*kind)) {
    if (options.lacks_operator(*kind)) return response;
    return response.set("warnings", Json::strings({"rayferry will not dispatch this job: this cluster's " +
                                                   kind->name() + " has no " + kind->managed_by.str()}));
  }
  const Json patch = patch_setting(job, kind->managed_by.steps(), adapter::kManagedBy);
  return response.set("patchType", "JSONPatch").set("patch", to_base64(patch.dump()));
}

}  // namespace

http::Response review_admission(const http::Request& request, const dispatcher::Options& options,
                                const dispatcher::Cluster& manager, const IsDispatched& is_dispatched) {
  if (request.method != "POST") return {405, {{"Allow", "POST"}}, "expected a POST\n"};
  auto review = Json::parse(request.body, kube::kManagedFields);
  if (!review || !(*review)["request"]["uid"].is_string()) return {400, {}, "expected an AdmissionReview\n"};
  const Json response = respond((*review)["request"], options, manager, is_dispatched);
  return {
      200, {{"Content-Type", "application/json"}}, review->erase("request").set("response", response).dump()};
}

}  // namespace rayferry::server
