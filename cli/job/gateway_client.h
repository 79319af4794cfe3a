#pragma once

#include "cli/support/session.h"
#include "server/gateway/route.h"

// What the commands share that reach a job through the gateway.
namespace rayferry::cli {

using Query = std::vector<std::pair<std::string, std::string>>;
std::string encode_query(const Query& query);

// Opens a session, and runs the command with a route to the job that the argument JOB names.
int with_route(const Arguments& arguments, const std::string& subresource,
               const std::function<int(Session&, const server::Route&)>& command);

// Asks about a LocalQueue, and about the place of one of its Workloads if that is named.
kube::Request ask_for_summary(const kube::Key& local_queue, const std::string& workload = "");

bool is_from_gateway(const kube::Reply& reply);
// Returns the error with what to do next, which the manager's own answers do not say.
std::string with_advice(const kube::Reply& reply, const server::Route& route);

// Tells the user on standard error what a command waits for, whenever that changes.
class WaitingNote {
 public:
  void say(const std::string& reason);

 private:
  std::string last_;
};

}  // namespace rayferry::cli
