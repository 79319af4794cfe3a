#include "cli/job/gateway_client.h"

#include <fmt/core.h>

#include <iostream>

#include "base/url.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

using server::kLogApi;

// The gateway lists the kinds that it serves, which include the controller's custom ones.
std::string plural_of(Session& session, const std::string& kind) {
  if (const adapter::Kind* known = adapter::find_kind(adapter::built_in_kinds(), kind))
    return known->resource.plural;
  const std::string word = lower(cut(kind, ".").first);
  const kube::Reply served = session.call(kube::get_path(kLogApi.group_path()));
  for (const Json& resource : served.body["resources"].items()) {
    std::string plural(cut(resource["name"].str(), "/").first);
    if (word == plural || word == lower(resource["kind"].str())) return plural;
  }
  return {};
}

}  // namespace

std::string encode_query(const Query& query) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query) pairs.push_back(name + "=" + percent_encode(value));
  return join(pairs, "&");
}

int with_route(const Arguments& arguments, const std::string& subresource,
               const std::function<int(Session&, const server::Route&)>& command) {
  const auto [kind, name] = job_argument(arguments);
  if (name.empty()) return wrong_job_argument(arguments);
  if (!kube::is_object_name(name)) return wrong_usage(in_quotes(name) + " is not a valid name");
  const auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  const server::Route route{plural_of(**session, kind), {(*session)->ns(), name}, subresource};
  if (route.plural.empty()) return wrong_job_argument(arguments);
  if (!kube::is_object_name(route.key.ns))
    return wrong_usage(in_quotes(route.key.ns) + " is not a valid namespace");
  return command(**session, route);
}

kube::Request ask_for_summary(const kube::Key& local_queue, const std::string& workload) {
  const server::Route route{kueue::kLocalQueues.plural, local_queue, "summary"};
  kube::Request request = kube::get_path(route.target());
  request.query = {{"workload", workload}};
  request.timeout = 10s;
  return request;
}

bool is_from_gateway(const kube::Reply& reply) {
  return reply.body["details"]["group"] == kLogApi.group && !reply.body["details"]["kind"];
}

std::string with_advice(const kube::Reply& reply, const server::Route& route) {
  if (reply.code == 0) return "cannot reach the job through the manager: " + reply.error;
  if (reply.code == 403) {
    return fmt::format("{}; ask an admin for the role {}", reply.error,
                       route.subresource == "log" || route.subresource == "summary" ? "rayferry-user"
                                                                                    : "rayferry-submitter");
  }
  if (is_from_gateway(reply) || reply.code == 401) return reply.error;
  return fmt::format(
      "the manager does not serve the log API ({}); ask an admin to check the APIService {}.{}", reply.error,
      kLogApi.version, kLogApi.group);
}

void WaitingNote::say(const std::string& reason) {
  if (std::exchange(last_, reason) != reason) std::cerr << "Waiting: " << printable(reason) << '\n';
}

}  // namespace rayferry::cli
