#include <doctest/doctest.h>

#include "adapter/ray/dashboard.h"
#include "base/text.h"
#include "dispatcher/model/record.h"
#include "server/logs/front_proxy.h"
#include "server/logs/resume.h"
#include "server/logs/source.h"

namespace rayferry::server {
namespace {

struct Peer : http::Responder {
  explicit Peer(std::string name) : name(std::move(name)) {}
  std::string verified_peer(const std::string& ca_pem) const override { return ca_pem == "CA" ? name : ""; }
  void send(http::Response) override {}
  void begin(int, http::Headers) override {}
  void write(std::string_view) override {}
  void end() override {}
  void on_abandoned(std::function<void()>) override {}
  std::string name;
};

const Json kConfig = R"({"data": {
  "requestheader-client-ca-file": "CA", "requestheader-allowed-names": "[\"proxy\"]",
  "requestheader-username-headers": "[\"X-Remote-User\"]", "requestheader-uid-headers": "[\"X-Remote-Uid\"]",
  "requestheader-group-headers": "[\"X-Remote-Group\"]",
  "requestheader-extra-headers-prefix": "[\"X-Remote-Extra-\"]"}})"_json;

TEST_CASE("the user is the one that the API server names, with all groups and extras") {
  const http::Headers headers{{"x-remote-user", "ann"},
                              {"X-Remote-Uid", "7"},
                              {"X-Remote-Group", "a,b"},
                              {"X-Remote-Group", "c"},
                              {"X-Remote-Extra-Example.com%2fscope", "read"}};
  CHECK(
      proxied_user(kConfig, Peer("proxy"), headers) ==
      R"({"user": "ann", "uid": "7", "groups": ["a,b", "c"], "extra": {"example.com/scope": ["read"]}})"_json);
}

TEST_CASE("nobody but the API server can name a user") {
  const auto believed = [](const char* peer, const char* key, const Json& value) {
    return bool(
        proxied_user(Json(kConfig).set({"data", key}, value), Peer(peer), {{"X-Remote-User", "ann"}}));
  };
  CHECK(believed("proxy", "unknown", ""));
  CHECK_FALSE(believed("", "unknown", ""));
  CHECK_FALSE(believed("other", "unknown", ""));
  CHECK(believed("other", "requestheader-allowed-names", "[]"));
  CHECK_FALSE(believed("", "requestheader-allowed-names", "[]"));
  CHECK_FALSE(believed("other", "requestheader-allowed-names", "not JSON"));
  CHECK_FALSE(believed("proxy", "requestheader-client-ca-file", "another CA"));
  CHECK_FALSE(believed("proxy", "requestheader-client-ca-file", nullptr));
  CHECK_FALSE(believed("proxy", "requestheader-username-headers", R"(["X-Other"])"));
}

const Json kJob = R"({"kind": "RayJob",
  "metadata": {"name": "j", "namespace": "n", "uid": "u1", "creationTimestamp": "2030-01-01T00:00:10Z"},
  "status": {"rayClusterName": "j-c", "jobId": "j-1",
             "rayClusterStatus": {"head": {"serviceName": "j-c-head-svc"}}}})"_json;

TEST_CASE("only the copy of that very job, on the worker of its attempt, is read") {
  const dispatcher::Cluster w1{.name = "w1"};
  const dispatcher::Cluster w2{.name = "w2"};
  const auto of = [](const char* uid) {
    return Json(kJob).set({"metadata", "annotations", dispatcher::kJobUidAnnotation}, uid);
  };
  const Json job = dispatcher::with_attempt(kJob, {.cluster = "w1", .id = "a"});
  std::vector<dispatcher::Copy> copies{{&w1, of("u0")},
                                       {&w1, kJob},
                                       {&w2, of("u1")},
                                       {&w1, of("u1").set("kind", "Workload")},
                                       {&w1, of("u1").set({"metadata", "namespace"}, "other")}};
  CHECK(current_copy(job, copies) == nullptr);
  copies.push_back({&w1, of("u1")});
  CHECK(current_copy(job, copies) == &copies.back());
  CHECK(current_copy(kJob, copies) == nullptr);
}

TEST_CASE("each submission mode has its output in its own place") {
  const auto in = [](const char* mode) { return Json(kJob).set({"spec", "submissionMode"}, mode); };
  CHECK(adapter::log_source(kJob)->pod_labels == "batch.kubernetes.io/job-name=j");
  CHECK(adapter::log_source(in("K8sJobMode"))->pod_labels == "batch.kubernetes.io/job-name=j");
  CHECK(adapter::log_source(in("SidecarMode"))->pod_labels == "ray.io/node-type=head,ray.io/cluster=j-c");
  CHECK(adapter::log_source(in("SidecarMode").erase("status"))->pod_labels.empty());
  for (const char* mode : {"HTTPMode", "InteractiveMode", "UserMode"}) {
    CHECK(adapter::log_source(in(mode))->dashboard ==
          "/api/v1/namespaces/n/services/j-c-head-svc:dashboard/proxy/api/jobs/j-1/logs");
    CHECK(adapter::log_source(in(mode).erase({"status", "jobId"}))->dashboard.empty());
    CHECK(adapter::log_source(in(mode).set({"status", "jobId"}, "j-2"))->run !=
          adapter::log_source(in(mode))->run);
    CHECK_FALSE(adapter::log_source(in(mode).set({"status", "jobId"}, "a/b")));
  }
}

TEST_CASE("a dashboard's token is in the Secret that the cluster names, or else in that of its own name") {
  Json cluster = Json().set({"metadata", "name"}, "abc-" + std::string(49, 'x'));
  CHECK(adapter::token_secret(cluster).empty());
  CHECK(adapter::token_secret(cluster.set({"spec", "authOptions", "mode"}, "token")) ==
        "r" + std::string(49, 'x'));
  CHECK(adapter::token_secret(cluster.set({"spec", "authOptions", "secretName"}, "mine")) == "mine");
}

TEST_CASE("a RayService shows the head of its active cluster, or else of its pending one") {
  Json service =
      R"({"kind": "RayService", "status": {"pendingServiceStatus": {"rayClusterName": "new"}}})"_json;
  CHECK(adapter::log_source(service)->pod_labels.ends_with("cluster=new"));
  service.set({"status", "activeServiceStatus", "rayClusterName"}, "old");
  CHECK(adapter::log_source(service)->pod_labels.ends_with("cluster=old"));
}

TEST_CASE("the newest pod that has started is read, and never one of an earlier job") {
  const auto pod = [](const std::string& second, const char* phase) {
    return Json()
        .set({"metadata", "creationTimestamp"}, "2030-01-01T00:00:" + second + "Z")
        .set({"status", "phase"}, phase);
  };
  CHECK_FALSE(pod_to_read({pod("09", "Succeeded"), pod("11", "Pending")}, kJob));
  CHECK(pod_to_read({pod("10", "Failed"), pod("12", "Running"), pod("11", "Failed"), pod("13", "Pending")},
                    kJob) == pod("12", "Running"));

  const auto restarted = [&](int times) {
    const Json status = Json::object({{"name", "main"}, {"restartCount", times}});
    return position_of(pod("10", "Running").set({"status", "containerStatuses"}, Json::array({status})),
                       "main");
  };
  CHECK(restarted(10) > restarted(9));
}

TEST_CASE("a log that is read again shows each byte once, wherever the first read ended") {
  const std::string_view log =
      "2030-01-01T00:00:01.1Z a\n2030-01-01T00:00:01.3Z b\n2030-01-01T00:00:01.3Z 12 c\n"
      "2030-01-01T00:00:01.2Z late\n10 with no time\n2030-01-01T02:00:02+02:00 \n2030-01-01T00:00:03Z end";
  for (std::size_t cut = 0; cut <= log.size(); ++cut) {
    LogResume resume;
    std::string shown = resume.feed(log.substr(0, cut));
    resume.restart();
    for (std::size_t at = 0; at < log.size(); ++at) shown += resume.feed(log.substr(at, 1));
    CHECK(shown == "a\nb\n12 c\nlate\n10 with no time\n\nend");
    CHECK(resume.since() == parse_time("2030-01-01T00:00:03Z"));
  }
}

TEST_CASE("a log goes on after a tail, and after rotation") {
  LogResume resume;
  CHECK(resume.feed("2030-01-01T00:00:01.2Z b\n") == "b\n");
  resume.restart();
  CHECK(resume.feed("2030-01-01T00:00:01.1Z a\n2030-01-01T00:00:01.2Z b\n2030-01-01T00:00:02Z c\n") == "c\n");
  resume.restart();
  CHECK(resume.feed("2030-01-01T00:00:03Z d\n") == "d\n");
}

TEST_CASE("the last lines are counted as tail counts them") {
  CHECK(last_lines("a\nb\nc\n", 2) == "b\nc\n");
  CHECK(last_lines("a\nb\nc", 2) == "b\nc");
  CHECK(last_lines("a\n\n\n", 2) == "\n\n");
  CHECK(last_lines("\na", 5) == "\na");
  CHECK(last_lines("a\n", 0).empty());
}

}  // namespace
}  // namespace rayferry::server
