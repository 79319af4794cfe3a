#include "server/logs/source.h"

#include "adapter/pods.h"
#include "dispatcher/model/record.h"

namespace rayferry::server {
namespace {

const Json& container_status(const Json& pod, const std::string& container) {
  const Json& ordinary = pod["status"]["containerStatuses"].find("name", container);
  return ordinary ? ordinary : pod["status"]["initContainerStatuses"].find("name", container);
}

}  // namespace

bool is_annotated_for(const Json& job, const Json& copy) {
  return copy["kind"] == job["kind"] && kube::ns(copy) == kube::ns(job) &&
         kube::annotation(copy, dispatcher::kJobUidAnnotation) == kube::uid(job);
}

const dispatcher::Copy* current_copy(const Json& job, const std::vector<dispatcher::Copy>& copies) {
  const auto attempt = dispatcher::attempt_of(job);
  const auto found = std::ranges::find_if(copies, [&](const dispatcher::Copy& copy) {
    return attempt && copy.cluster->name == attempt->cluster && is_annotated_for(job, copy.object);
  });
  return found == copies.end() ? nullptr : &*found;
}

Json pod_to_read(const std::vector<Json>& pods, const Json& copy) {
  const bool has_leader = std::ranges::any_of(pods, adapter::is_leader);
  Json newest;
  for (const Json& pod : pods) {
    if (has_leader && !adapter::is_leader(pod)) continue;
    if (pod["status"]["phase"] == "Pending" || kube::created(pod) < kube::created(copy)) continue;
    if (!newest || position_of(pod, "") > position_of(newest, "")) newest = pod;
  }
  return newest;
}

std::string container_to_read(const Json& pod, const adapter::LogSource& source) {
  if (!source.container.empty()) return source.container;
  const std::string& chosen = kube::annotation(pod, "kubectl.kubernetes.io/default-container");
  const Json& containers = pod["spec"]["containers"];
  return containers.find("name", chosen) ? chosen : containers.item(0)["name"].str();
}

std::vector<std::string> container_names(const Json& pod) {
  std::vector<std::string> names;
  for (const char* list : {"containers", "initContainers"}) {
    for (const Json& container : pod["spec"][list].items()) names.push_back(container["name"].str());
  }
  return names;
}

kube::Request log_request(const kube::Key& pod, const std::string& container) {
  kube::Request request = kube::get(kube::kPods, pod);
  request.subresource = "log";
  request.query = {{"container", container}};
  return request;
}

bool is_running(const Json& pod, const std::string& container) {
  return container_status(pod, container)["state"]["running"].is_object();
}

std::string position_of(const Json& pod, const std::string& container) {
  return fmt::format("{}.{}.{:06}", format_time(kube::created(pod)), short_hash(kube::uid(pod)),
                     container_status(pod, container)["restartCount"].integer());
}

}  // namespace rayferry::server
