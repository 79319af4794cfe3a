#pragma once

#include "adapter/ray/resources.h"
#include "base/file.h"
#include "base/yaml.h"
#include "e2e/harness/steps.h"

// What the tests of the program's listeners, its commands, its chart and its manual share.
namespace rayferry::scenarios {

inline std::string loopback(int port) { return "127.0.0.1:" + std::to_string(port); }

inline http::Response http_get(int port, const std::string& target) {
  const auto client = fleet::must(fleet::loop().client({.server = {"http", "127.0.0.1", port}}));
  std::optional<http::Response> answer;
  const Handle call = client->send({.target = target}, [&](http::Response got) { answer = std::move(got); });
  fleet::loop().run_until([&] { return answer.has_value(); });
  return *answer;
}

// Returns the output of a command that must succeed.
inline std::string output_of(const fleet::Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
  return outcome.out;
}

inline std::string source_text(const std::string& path) { return fleet::must(read_file(source_file(path))); }

// Makes the arguments that join a worker under its own name, and removes the worker when the test ends.
class Joiner {
 public:
  Joiner(const Scenario& s, const Cluster& worker) : s_(s), worker_(worker) {}
  ~Joiner() { s_.cli(args("leave", {"--force"})); }
  Joiner(const Joiner&) = delete;
  Joiner& operator=(const Joiner&) = delete;

  std::vector<std::string> args(const std::string& command, std::vector<std::string> more = {}) const {
    more.insert(more.begin(), {command, worker_.name(), "--worker-kubeconfig", worker_.kubeconfig_file()});
    return more;
  }

 private:
  const Scenario& s_;
  const Cluster& worker_;
};

// Creates the object in a dry run, which stores nothing.
inline kube::Reply try_out(const Cluster& cluster, const kube::Resource& kind, const Json& object) {
  return cluster.send(kube::dry_run(kube::create(kind, object)));
}

// Returns a job with no managedBy, as a user who relies on the webhook writes it.
inline Json plain_job(const Scenario& s, const std::string& name = "job",
                      const kube::Resource& kind = adapter::kRayJobs) {
  return s.local_job({.name = name, .queue = kQueue}, kind);
}

// Returns whether the webhook would set the job's managedBy. The job must be accepted either way.
inline bool is_handed_over(const Scenario& s, const Json& job) {
  const kube::Reply reply = try_out(s.manager, s.manager.resource_of(job), job);
  REQUIRE(reply.error == "");
  return reply.body["spec"]["managedBy"] == fakes::kMultiKueue;
}

}  // namespace rayferry::scenarios
