#include "e2e/harness/fleet/cluster.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/file.h"
#include "kubeconfig/address.h"
#include "kubeconfig/load.h"

namespace rayferry::fleet {
namespace {

std::vector<Json> named(const std::string& name, std::string_view field, Json value) {
  return {Json::object({{"name", name}, {std::string(field), std::move(value)}})};
}

}  // namespace

Json make_kubeconfig(const std::string& name, const std::string& server, const std::string& ca_pem,
                     Json user) {
  const Json cluster = Json::object({{"server", server}, {"certificate-authority-data", to_base64(ca_pem)}});
  const Json context = Json::object({{"cluster", name}, {"user", name}});
  return Json::object({{"apiVersion", "v1"},
                       {"kind", "Config"},
                       {"clusters", Json::array(named(name, "cluster", cluster))},
                       {"users", Json::array(named(name, "user", std::move(user)))},
                       {"contexts", Json::array(named(name, "context", context))},
                       {"current-context", name}});
}

Cluster::Cluster(std::string name, std::string kubeconfig_file, std::string ns)
    : name_(std::move(name)),
      kubeconfig_file_(std::move(kubeconfig_file)),
      ns_(std::move(ns)),
      connection_(must(kubeconfig::load(kubeconfig::this_host(), kubeconfig_file_, ""))),
      api_(new_api({.field_manager = "fleet"})),
      discovered_(std::make_shared<std::map<std::string, Json>>()) {}

Cluster Cluster::in(std::string ns) const {
  Cluster other = *this;
  other.ns_ = std::move(ns);
  other.made_ = std::make_shared<Objects>();
  return other;
}

std::string Cluster::server() const { return kubeconfig::format_url(connection_.server); }

std::string Cluster::ca_pem() const {
  const auto& authority = connection_.certificate_authority;
  return authority.file.empty() ? authority.data : must(read_file(authority.file));
}

std::unique_ptr<kube::Api> Cluster::new_api(kube::ApiOptions options) const {
  options.cluster = name_;
  return std::make_unique<kube::Api>(loop(), must(loop().client(connection_)), std::move(options));
}

std::vector<kube::Reply> Cluster::send_all(std::vector<kube::Request> requests) const {
  std::vector<kube::Reply> replies(requests.size());
  std::vector<Handle> calls;
  std::size_t answered = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].timeout = std::max(requests[i].timeout, kTimeout);
    calls.push_back(api_->send(std::move(requests[i]), [&, i](kube::Reply reply) {
      replies[i] = std::move(reply);
      ++answered;
    }));
  }
  loop().run_until([&] { return answered == replies.size(); });
  return replies;
}

kube::Reply Cluster::send(kube::Request request) const { return send_all({std::move(request)}).front(); }

Json Cluster::body_of(const kube::Reply& reply, const kube::Resource& resource,
                      const std::string& name) const {
  if (reply.ok()) return reply.body;
  throw std::runtime_error(fmt::format("{}: {} {}: {}", name_, resource.kind, name, reply.error));
}

Json Cluster::call(const kube::Request& request) const {
  return body_of(send(request), request.resource, request.key.name + request.path);
}

// Returns null if the resource is not served. A miss is not remembered, since CRDs come and go.
const Json& Cluster::discover(const std::string& api_version, std::string_view field,
                              const std::string& value) const {
  Json& resources = (*discovered_)[api_version];
  if (!resources.find(field, value)) {
    const kube::Reply reply = send(kube::get_path((api_version == "v1" ? "/api/" : "/apis/") + api_version));
    if (reply.code != 404) resources = body_of(reply, {.kind = "discovery of"}, api_version)["resources"];
  }
  return resources.find(field, value);
}

bool Cluster::serves(const kube::Resource& resource) const {
  return discover(resource.api_version(), "name", resource.plural).is_object();
}

kube::Resource Cluster::resource_of(const Json& object) const {
  const std::string& api_version = object["apiVersion"].str();
  const std::string& kind = object["kind"].str();
  const Json& found = discover(api_version, "kind", kind);
  if (!found) throw std::runtime_error(fmt::format("{} does not serve {} {}", name_, api_version, kind));
  const auto parts = split(api_version, '/');
  return {parts.size() > 1 ? parts.front() : "", parts.back(), kind, found["name"].str()};
}

kube::Key Cluster::key(const kube::Resource& resource, std::string name) const {
  const bool namespaced = discover(resource.api_version(), "name", resource.plural)["namespaced"].boolean();
  return {namespaced ? ns_ : "", std::move(name)};
}

Json Cluster::make(decltype(kube::create) write, Json object) const {
  const kube::Resource resource = resource_of(object);
  const std::string ns = key(resource, "").ns;
  if (!ns.empty() && kube::ns(object).empty()) object.set({"metadata", "namespace"}, ns);
  const kube::Reply reply = send(write(resource, object));
  if (reply.code == 201) made_->emplace_back(resource, reply.body);
  return body_of(reply, resource, kube::name(object));
}

Json Cluster::create(const Json& object) const { return make(kube::create, object); }

Json Cluster::apply(const Json& object) const { return make(kube::apply, object); }

Json Cluster::get(const kube::Resource& resource, const std::string& name) const {
  if (name.empty()) return {};
  const kube::Reply reply = send(kube::get(resource, key(resource, name)));
  return reply.absent() ? Json() : body_of(reply, resource, name);
}

std::vector<Json> Cluster::list(const kube::Resource& resource, const std::string& labels) const {
  std::optional<kube::Reply> reply;
  const Handle listing = api_->list(resource, {.ns = key(resource, "").ns, .labels = labels},
                                    [&](kube::Reply all) { reply = std::move(all); });
  loop().run_until([&] { return reply.has_value(); });
  return body_of(*reply, resource, "list")["items"].items();
}

Json Cluster::patch(const kube::Resource& resource, const std::string& name, Json merge_patch) const {
  return call(kube::merge_patch(resource, key(resource, name), std::move(merge_patch)));
}

Json Cluster::patch_status(const kube::Resource& resource, const std::string& name, Json status) const {
  auto request =
      kube::merge_patch(resource, key(resource, name), Json::object({{"status", std::move(status)}}));
  request.subresource = "status";
  return call(request);
}

Json Cluster::rewrite(const kube::Resource& resource, const std::string& name, const Change& change,
                      decltype(kube::update) write) const {
  kube::Reply reply;
  await(fmt::format("an edit of {} {} without a conflict", resource.kind, name), [&] {
    const Json before = call(kube::get(resource, key(resource, name)));
    Json after = before;
    change(after);
    reply = send(write(resource, before, after));
    return !reply.conflict();
  });
  return body_of(reply, resource, name);
}

Json Cluster::edit(const kube::Resource& resource, const std::string& name, const Change& change) const {
  return rewrite(resource, name, change, kube::update);
}

Json Cluster::edit_status(const kube::Resource& resource, const std::string& name,
                          const Change& change) const {
  return rewrite(resource, name, change, kube::update_status);
}

void Cluster::remove(const kube::Resource& resource, const std::string& name) const {
  const Json object = get(resource, name);
  if (!object) return;
  const kube::Reply reply = send(kube::remove(resource, object));
  if (!reply.absent()) body_of(reply, resource, name);
}

void Cluster::force_out(const Objects& objects) const {
  std::vector<kube::Request> removals;
  for (const auto& [resource, object] : objects) removals.push_back(kube::remove(resource, object));
  const auto replies = send_all(removals);
  // Finalizers are removed only now, because no controller can add one to an object that is being deleted.
  std::vector<kube::Request> releases;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].body["metadata"]["finalizers"].items().empty()) continue;
    releases.push_back(kube::merge_patch(removals[i].resource, removals[i].key,
                                         R"({"metadata": {"finalizers": null}})"_json));
  }
  send_all(releases);
}

void Cluster::purge(const kube::Resource& resource, const std::string& labels) const {
  await(fmt::format("every {} on {} to go", resource.kind, name_), [&] {
    Objects left;
    for (const Json& object : list(resource, labels)) left.emplace_back(resource, object);
    force_out(left);
    return left.empty();
  });
}

void Cluster::undo() const { force_out(std::exchange(*made_, {})); }

std::vector<Json> Cluster::events(const std::string& name) const {
  std::vector<Json> all = list(kube::kEvents);
  std::erase_if(all, [&](const Json& event) { return event["regarding"]["name"].str() != name; });
  return all;
}

std::string Cluster::token(const std::string& service_account) const {
  apply(Json::object({{"apiVersion", "v1"},
                      {"kind", "ServiceAccount"},
                      {"metadata", Json::object({{"name", service_account}})}}));
  return call({.verb = kube::Verb::kCreate,
               .body = R"({"spec": {"expirationSeconds": 86400}})"_json,
               .path = fmt::format("/api/v1/namespaces/{}/serviceaccounts/{}/token", ns_,
                                   service_account)})["status"]["token"]
      .str();
}

Outcome Cluster::kubectl(std::vector<std::string> args, std::string input) const {
  args.insert(args.begin(), {"kubectl", "--kubeconfig", kubeconfig_file_, "--namespace", ns_, "--cache-dir",
                             scratch("kubectl-cache")});
  return run({.args = std::move(args), .input = std::move(input)});
}

}  // namespace rayferry::fleet
