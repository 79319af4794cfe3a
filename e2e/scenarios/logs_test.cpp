#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/url.h"
#include "e2e/fakes/ray/kubelet.h"
#include "e2e/harness/gateway.h"

namespace rayferry::scenarios {
namespace {

struct Logs : WithGateway {
  explicit Logs(scenarios::Setup setup = {}) : WithGateway(std::move(setup), "rayferry-user") {}

  Json submit_in(const char* mode, fakes::JobSpec spec = {}) const {
    return manager.create(job(std::move(spec)).set({"spec", "submissionMode"}, mode));
  }

  fleet::Command command(std::vector<std::string> args) const {
    args.insert(args.begin(), "logs");
    return user_command(std::move(args));
  }
  fleet::Outcome logs(std::vector<std::string> args) const { return fleet::run(command(std::move(args))); }
  fleet::Process follow(const std::string& job) const { return in_background({"logs", "-f", job}); }
};

const Json kKept = Json().set("rayferry.io/keep-finished", "1h");
const Json kNotKept = Json().set("rayferry.io/keep-finished", "0s");

// An API server forwards to no Service on loopback, so the fault proxy answers in the dashboard's place.
void show_at_dashboard(Logs& s, const std::string& text) {
  s.proxy(s.w1).set_rule([=](const http::Request& request) {
    return contains(request.target, "/proxy/") ? proxy::Fault::serve(Json().set("logs", text).dump())
                                               : proxy::Fault::pass();
  });
}

bool dashboard_was_read(Logs& s) {
  return std::ranges::count(s.proxy(s.w1).seen(), proxy::Fault::Kind::kAnswer, &proxy::Seen::fault) > 0;
}

bool has_ended(const Logs& s, const Json& job) { return kube::is_true(s.workload(job), "Finished"); }

void await_end_of_ray_cluster(const Logs& s, const Json& job, const Json& copy) {
  EVENTUALLY(has_ended(s, job) && !s.w1.get(adapter::kRayClusters, copy["status"]["rayClusterName"].str()));
}

// Fails the copy as KubeRay would, with a message of Ray's.
void fail_with_lines(const Logs& s, const Json& copy, const std::string& lines) {
  Json status = R"({"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "AppFailed"})"_json;
  status.set("endTime", format_time(fleet::loop().wall()))
      .set("message",
           "Job entrypoint command failed with exit code 1, last available logs (truncated to "
           "20,000 chars):\n" +
               lines);
  s.w1.patch_status(adapter::kRayJobs, kube::name(copy), status);
}

// A test that makes the job's pods or token itself would get in the real KubeRay's way.
TEST_SUITE("local") {
  TEST_CASE(
      "logs waits for a job to start, follows it to its end, and still reads it while the copy is kept" *
      needs_fake_kuberay()) {
    const Logs s({.w1 = {.cpu = "2"}});
    ray::Kubelet kubelet(s.local(s.w1));
    const Json first = s.submit({.name = "first", .cpu = "2", .annotations = kNotKept});
    s.running(first);
    const Json job = s.submit_in("K8sJobMode", {.annotations = kKept});
    fleet::Process reader = s.follow("rayjob/job");
    EVENTUALLY(contains(s.notes(), "Waiting: RayJob job has no worker yet\n"));

    finish(s.w1, first);
    const Json copy = s.running(job);
    EVENTUALLY(contains(s.notes(), "Waiting: RayJob job is waiting for its pod on w1\n"));
    const auto log = kubelet.run(ray::output_pod(copy));
    log->write("one\n");
    EVENTUALLY(reader.output() == "one\n");
    log->write("two\n");
    EVENTUALLY(reader.output() == "one\ntwo\n");
    CHECK(s.logs({"job"}).out == "one\ntwo\n");

    log->write("three");
    log->close();
    finish(s.w1, job);
    CHECK(reader.wait() == 0);
    CHECK(reader.output() == "one\ntwo\nthree");
    CHECK(s.logs({"rayjob", "job", "--tail", "2"}).out == "two\nthree");
    CHECK(s.logs({"-f", "rayjobs.ray.io/job", "--tail=1"}).out == "three");

    EVENTUALLY(!on(s.w1, first));
    EVENTUALLY(contains(s.logs({"first"}).err, "rayferry.io/keep-finished"));
  }

  TEST_CASE("logs asks the worker for a finished copy that is in no cache, and believes only that job's own" *
            needs_fake_kuberay()) {
    Logs s({.proxied = {"w1"}});
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit_in("K8sJobMode", {.annotations = kNotKept});
    const Json copy = s.running(job);
    Json pod = ray::output_pod(copy).erase({"metadata", "ownerReferences"});
    kubelet.run(pod)->write("kept\n");
    EVENTUALLY(s.logs({"job"}).out == "kept\n");
    finish(s.w1, job);
    EVENTUALLY(completed(s, job) && !on(s.w1, job));
    EVENTUALLY(contains(s.logs({"job"}).err, "has gone with its output; the copy was to be kept for 0s"));

    const auto logs_with = [&](const Json& found) {
      s.proxy(s.w1).set_rule([=](const http::Request& request) {
        return split_target(request.target).path.ends_with("/rayjobs/job") ? proxy::Fault::serve(found.dump())
                                                                           : proxy::Fault::pass();
      });
      return s.logs({"job"});
    };
    CHECK(logs_with(copy).out == "kept\n");
    check_refusal(logs_with(Json(copy).set({"metadata", "labels", kOrigin}, "other")), 1, "has gone");
    check_refusal(logs_with(Json(copy).set({"metadata", "annotations", "rayferry.io/job-uid"}, "other")), 1,
                  "has gone");
  }

  TEST_CASE("logs shows the saved tail of a sidecar's output once its pod has gone" * needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit_in("SidecarMode", {.annotations = kKept});
    const Json copy = s.running(job);
    const Json pod = ray::output_pod(copy);
    kubelet.run(pod)->write("one\ntwo\n");
    EVENTUALLY(s.logs({"job"}).out == "one\ntwo\n");
    finish(s.w1, job, "fail");
    EVENTUALLY(kube::label(on(s.w1, job), "rayferry.io/log-tail") == "failed");
    s.w1.remove(kube::kPods, kube::name(pod));
    EVENTUALLY(has_ended(s, job) && !on(s.w1, pod));
    EVENTUALLY(s.logs({"job"}).out == "one\ntwo\n");
    const fleet::Outcome followed = s.logs({"-f", "job", "--tail=1"});
    CHECK(followed.status == 0);
    CHECK(followed.out == "two\n");
    CHECK(!contains(on(s.manager, job).dump(), "log-tail"));
  }

  TEST_CASE("logs shows the tail that was saved while a dashboard lasted, and then the lines in the status") {
    Logs s({.proxied = {"w1"}});
    std::string text;
    for (int line = 0; line < 50'000; ++line) text += fmt::format("step {}\n", line);
    show_at_dashboard(s, text);
    const Json job = s.submit_in("HTTPMode", {.annotations = kKept});
    const Json copy = s.running(job);
    EVENTUALLY(dashboard_was_read(s));
    s.proxy(s.w1).set_rule(nullptr);
    fail_with_lines(s, copy, "step 49999\nZeroDivisionError\n");
    await_end_of_ray_cluster(s, job, copy);
    EVENTUALLY(kube::label(on(s.w1, job), "rayferry.io/log-tail") == "failed");
    const std::string shown = s.logs({"job"}).out;
    CHECK(shown.starts_with("[rayferry: earlier output was not saved]\nstep "));
    CHECK((text + "ZeroDivisionError\n").ends_with(cut(shown, "\n").second));
    CHECK(shown.size() > 32 << 10);
  }

  TEST_CASE("logs says that nothing was saved, or shows the lines in a failed job's status") {
    const Logs s;
    const Json quiet = s.submit_in("HTTPMode", {.name = "quiet", .annotations = kKept});
    const Json failing = s.submit_in("HTTPMode", {.name = "failing", .annotations = kNotKept});
    const Json copy = s.running(quiet);
    finish(s.w1, quiet);
    fail_with_lines(s, s.running(failing), "ZeroDivisionError\n");
    EVENTUALLY(has_ended(s, failing) && !on(s.w1, failing));
    CHECK(s.logs({"failing"}).out.ends_with("in the job's status]\nZeroDivisionError\n"));
    await_end_of_ray_cluster(s, quiet, copy);
    const fleet::Outcome outcome = s.logs({"quiet"});
    CHECK(outcome.status == 1);
    CHECK(contains(outcome.err, "has gone with its Ray cluster on w1; none of it was saved in time"));
  }

  TEST_CASE("logs says how to grant the right to read a dashboard's token" * needs_fake_kuberay()) {
    const Logs s;
    Json job = s.job().set({"spec", "submissionMode"}, "HTTPMode");
    s.running(s.manager.create(job.set({"spec", "rayClusterSpec", "authOptions", "mode"}, "token")));
    check_refusal(s.logs({"job"}), 1,
                  "demands a token, and rayferry may not list Secrets there; ask an admin to run "
                  "'rayferry join w1 --with secrets'");
  }

  TEST_CASE("logs follows a job into its next attempt" * needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit_in("SidecarMode");
    fleet::Process reader = s.follow("rayjob/job");
    const Json copy = s.running(job);
    auto log = kubelet.run(ray::output_pod(copy));
    log->write("first attempt\n");
    EVENTUALLY(reader.output() == "first attempt\n");

    s.w1.remove(adapter::kRayJobs, "job");
    log->close();
    EVENTUALLY(s.starts(job) == "w1 w1");
    log = kubelet.run(ray::output_pod(s.running(job)));
    log->write("second attempt\n");
    EVENTUALLY(log->followers() == 1);
    log->close();
    finish(s.w1, job, "fail");
    CHECK(reader.wait() == 0);
    CHECK(reader.output() == "first attempt\nsecond attempt\n");
    CHECK(contains(s.notes(), "[rayferry: a new attempt has begun on w1]\n"));
  }

  TEST_CASE("logs goes on, with each line once, when the kubelet ends a running container's stream" *
            needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit_in("K8sJobMode", {.annotations = kKept});
    const auto log = kubelet.run(ray::output_pod(s.running(job)));
    log->write("zero\none\ntw");
    fleet::Process reader(s.command({"-f", "job", "--tail=2"}), fleet::scratch(s.id + "/output"),
                          fleet::scratch(s.id + "/notes"));
    EVENTUALLY(reader.output() == "one\ntw");
    log->end_streams();
    log->write("o\n");
    EVENTUALLY(reader.output() == "one\ntwo\n" && log->followers() == 1);

    log->end_streams();
    log->write("three\n");
    log->close();
    finish(s.w1, job);
    CHECK(reader.wait() == 0);
    CHECK(reader.output() == "one\ntwo\nthree\n");
  }

  TEST_CASE("readers of a dashboard that hangs hold up no job on its worker") {
    constexpr int kReaders = 20;  // A worker has fewer request slots than this.
    Logs s({.proxied = {"w1"}});
    s.running(s.submit_in("HTTPMode"));
    s.proxy(s.w1).set_rule([](const http::Request& request) {
      return contains(request.target, "/proxy/") ? proxy::Fault::stall() : proxy::Fault::pass();
    });
    std::list<fleet::Process> readers;
    for (int i = 0; i < kReaders; ++i)
      readers.emplace_back(s.command({"job"}), fleet::scratch(fmt::format("{}/reader-{}", s.id, i)));
    EVENTUALLY(std::ranges::count(s.proxy(s.w1).seen(), proxy::Fault::Kind::kStall, &proxy::Seen::fault) >=
               16);
    s.running(s.submit({.name = "next"}));
    for (fleet::Process& reader : readers) CHECK(reader.running());
  }

  TEST_CASE("logs does not wait for a job that is deactivated") {
    const Logs s({.w1 = {.cpu = "0"}});
    const Json job = s.submit();
    fleet::Process reader = s.follow("job");
    EVENTUALLY(contains(s.notes(), "has no worker yet") && s.workload(job));
    set_active(s, job, false);
    EVENTUALLY(!reader.running());
    check_refusal(s.logs({"job"}), 1, "deactivated, and will not start; see 'rayferry explain'");
  }

  TEST_CASE("logs streams from Ray's dashboard where no pod has the output, with its token" *
            needs_fake_kuberay()) {
    Logs s({.proxied = {"w1"}, .grants_secrets = true});
    Json job = s.job({.annotations = kNotKept}).set({"spec", "submissionMode"}, "HTTPMode");
    job = s.manager.create(job.set({"spec", "rayClusterSpec", "authOptions", "mode"}, "token"));
    const Json status = s.running(job)["status"];
    s.w1.create(fakes::object(kube::kSecrets, {s.id, status["rayClusterName"].str()})
                    .set({"stringData", "auth_token"}, "ray-token"));
    fleet::Process reader = s.follow("rayjob/job");
    EVENTUALLY(contains(s.notes(), "is not yet known to Ray's dashboard on w1"));

    std::string text = "one\n";
    int whole_reads = 0;
    std::vector<std::shared_ptr<http::Responder>> sockets;
    const auto frame = [](const std::string& piece) {
      return std::string{'\x81', static_cast<char>(piece.size())} + piece;
    };
    const auto write = [&](const std::string& piece) {
      text += piece;
      for (const auto& socket : sockets) socket->write(frame(piece));
    };
    const std::string path = "/api/jobs/" + status["jobId"].str() + "/logs";
    const ScriptedDashboard dashboard(s, [&](const http::Request& request, const auto& responder) {
      if (http::header(request.headers, "X-Ray-Authorization") != "Bearer ray-token")
        return responder->send({401});
      if (request.target == path) ++whole_reads;
      if (request.target != path + "/tail")
        return responder->send({200, {}, Json().set("logs", text).dump()});
      responder->begin(101, {{"Upgrade", "websocket"}});
      responder->write(frame(text));
      sockets.push_back(responder);
    });
    EVENTUALLY(reader.output() == "one\n");
    write("two\n");
    EVENTUALLY(reader.output() == "one\ntwo\n");
    sockets.clear();
    write("three\n");
    EVENTUALLY(reader.output() == "one\ntwo\nthree\n");
    CHECK(whole_reads == 0);

    CHECK(s.logs({"job", "--tail", "2"}).out == "two\nthree\n");
    fleet::Process late = s.in_background({"logs", "-f", "--tail=0", "job"});
    EVENTUALLY(sockets.size() == 2);
    write("four\n");
    EVENTUALLY(late.output() == "four\n" && reader.output() == text);
    for (const auto& socket : sockets) socket->write(std::string("\x88\x00", 2));
    finish(s.w1, job);
    CHECK(reader.wait() == 0);
    CHECK(reader.output() == text);
  }

  TEST_CASE("logs says that a dashboard's token is missing, and waits for its Ray cluster" *
            needs_fake_kuberay()) {
    Logs s({.proxied = {"w1"}, .grants_secrets = true});
    Json job = s.job().set({"spec", "submissionMode"}, "HTTPMode");
    job = s.manager.create(job.set({"spec", "rayClusterSpec", "authOptions", "mode"}, "token"));
    const std::string cluster = "/rayclusters/" + s.running(job)["status"]["rayClusterName"].str();
    check_refusal(s.logs({"-f", "job"}), 1, "that should hold it is missing there");
    s.proxy(s.w1).set_rule([=](const http::Request& request) {
      return contains(request.target, cluster) ? proxy::Fault::answer(404) : proxy::Fault::pass();
    });
    const fleet::Process reader = s.follow("rayjob/job");
    EVENTUALLY(contains(s.notes(), "has no Ray cluster on w1"));
    CHECK(std::ranges::none_of(s.proxy(s.w1).seen(),
                               [](const auto& seen) { return contains(seen.request.target, "/proxy/"); }));
  }

  TEST_CASE("logs reads a batch Job and a RayCluster, and a terminal gets only text" * needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit({.name = "batch"}, kube::kBatchJobs);
    const Json cluster = s.submit({.name = "cluster"}, adapter::kRayClusters);
    const Json job_copy = on(s.placed(job), job);
    const Json cluster_copy = on(s.placed(cluster), cluster);
    const std::string raw = "\x1b[31mred\x1b[0m \x1b]0;title\x07\xff\n";
    kubelet.run(ray::pod_of(job_copy, job_copy["spec"]["selector"]["matchLabels"], {"main"}))->write(raw);
    kubelet
        .run(ray::pod_of(cluster_copy, R"({"ray.io/cluster": "cluster", "ray.io/node-type": "head"})"_json,
                         {"h"}))
        ->write("head\n");
    CHECK(s.logs({"raycluster/cluster"}).out == "head\n");
    CHECK(s.logs({"job/batch"}).out == raw);

    fleet::Command in_terminal = s.command({"job/batch"});
    in_terminal.args = {"script", "-qec", "'" + join(in_terminal.args, "' '") + "'", "/dev/null"};
    CHECK(fleet::run(in_terminal).out == "red \\x1b]0;title\\x07\\xff\r\n");
  }

  TEST_CASE("a user is refused another namespace's logs, by the manager and by rayferry itself" *
            needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    kubelet.run(ray::output_pod(s.running(s.submit_in("K8sJobMode"))))->write("private\n");
    CHECK(s.logs({"job"}).out == "private\n");
    check_refusal(s.logs({"job", "-n", "default"}), 1, "cannot get resource \"rayjobs/log\"");

    const Json stranger = Json().set("token", s.manager.in("default").token("stranger"));
    const std::string kubeconfig = fleet::write_file(
        s.kubeconfig + "2",
        to_yaml(fleet::make_kubeconfig("m", s.manager.server(), s.manager.ca_pem(), stranger)));
    check_refusal(s.logs({"job", "--kubeconfig", kubeconfig}), 1, "ask an admin");

    // This asks rayferry directly, with the certificate in that folder of the manager's.
    const auto ask = [&](const std::string& folder, const std::string& user) {
      kubeconfig::Connection connection{.server = {"https", "127.0.0.1", s.port},
                                        .certificate_authority = {s.manager.ca_pem()}};
      if (!folder.empty()) {
        connection.client_certificate.file = s.local(s.manager).file(folder + "/tls.crt");
        connection.client_key.file = s.local(s.manager).file(folder + "/tls.key");
      }
      int status = -1;
      const auto client = fleet::must(fleet::loop().client(connection));
      const Handle call =
          client->send({.target = "/apis/logs.rayferry.io/v1/namespaces/" + s.id + "/rayjobs/job/log",
                        .headers = {{"X-Remote-User", user}}},
                       [&](const http::Response& response) { status = response.status; });
      EVENTUALLY(status >= 0);
      return status;
    };
    const std::string readers = "system:serviceaccount:" + s.id + ":user";
    CHECK(ask("proxy", readers) == 200);
    CHECK(ask("proxy", "others") == 403);
    CHECK(ask("tls", readers) == 401);
    CHECK(ask("", readers) == 401);
  }

  TEST_CASE("logs says in one line why it has nothing to show, and leaves kubectl's view of RayJobs alone") {
    const Logs s;
    s.manager.create(s.local_job({.name = "here"}));
    EVENTUALLY(!contains(s.logs({"here"}).err, "there is no RayJob"));
    check_refusal(s.logs({"here"}), 1, "use kubectl logs");
    check_refusal(s.logs({"job/none"}), 1, "there is no Job none");
    check_refusal(s.logs({"tfjob/none"}), 1, "there is no TFJob none");
    check_refusal(s.logs({"pod/here"}), 2, "names no job");
    check_refusal(s.logs({"rayjob/.."}), 2, "not a valid name");
    check_refusal(s.logs({"here", "--tail", "many"}), 2, "--tail");
    check_refusal(s.logs({"here", "--kubeconfig", s.w2.kubeconfig_file()}), 1, "does not serve the log API");

    // kubectl warns until the manager has added a new API to its discovery document.
    fleet::Outcome listed;
    EVENTUALLY((listed = s.manager.kubectl({"get", "rayjobs", "-o", "name"})).err.empty());
    CHECK(listed.out == "rayjob.ray.io/here\n");
  }

  TEST_CASE("a standby serves logs, lets go of a reader who leaves, and does not hang on a dead worker" *
            needs_fake_kuberay()) {
    Logs s({.proxied = {"w1"}});
    ray::Kubelet kubelet(s.local(s.w1));
    const auto log = kubelet.run(ray::output_pod(s.running(s.submit_in("K8sJobMode"))));
    log->write("one\n");
    const int standby_port = fleet::reserve_port();
    Controller& standby = s.add_controller({.flags = s.serving_on(standby_port)});
    standby.start();
    EVENTUALLY(contains(standby.log(), "listening"));
    s.route_to(standby_port);
    s.rayferry.signal(SIGSTOP);
    EVENTUALLY(s.logs({"job"}).out == "one\n");
    s.rayferry.signal(SIGCONT);

    {
      const fleet::Process leaving = s.follow("rayjob/job");
      EVENTUALLY(log->followers() == 1);
    }
    EVENTUALLY(log->followers() == 0);

    fleet::Process reader = s.follow("job");
    EVENTUALLY(reader.output() == "one\n");
    s.proxy(s.w1).down();
    CHECK(reader.wait() == 1);
    CHECK(contains(s.notes(), "the output broke off"));
    check_refusal(s.logs({"job"}), 1, "cannot read the output of RayJob job on w1");
    s.rayferry.stop();
    standby.stop();
  }

  TEST_CASE("a reader goes on when the worker's credentials are replaced" * needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const auto log = kubelet.run(ray::output_pod(s.running(s.submit_in("K8sJobMode"))));
    log->write("one\n");
    const fleet::Process reader = s.follow("job");
    EVENTUALLY(reader.output() == "one\n");
    s.set_kubeconfig(s.w1, fleet::must(parse_yaml(fleet::must(read_file(s.w1.kubeconfig_file())))));
    s.settle();
    log->write("two\n");
    EVENTUALLY(reader.output() == "one\ntwo\n");
    EVENTUALLY(s.logs({"job"}).out == "one\ntwo\n");
  }

  TEST_CASE("logs goes on where it was when rayferry restarts, and with --tail 0 loses no new line" *
            needs_fake_kuberay()) {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit_in("K8sJobMode");
    fleet::Process early = s.in_background({"logs", "-f", "--tail=0", "job"});
    EVENTUALLY(contains(s.notes(), "is waiting for its pod"));
    const auto log = kubelet.run(ray::output_pod(s.running(job)));
    log->write("one\ntwo\n");
    EVENTUALLY(early.output() == "one\ntwo\n");
    fleet::Process late = s.in_background({"logs", "-f", "--tail=0", "job"});
    EVENTUALLY(log->followers() == 2);

    s.rayferry.stop();
    log->write("three\nfo");
    EVENTUALLY(contains(s.notes(), "the output broke off"));
    s.rayferry.start();
    EVENTUALLY(late.output() == "three\nfo");
    log->write("ur\n");
    log->close();
    finish(s.w1, job);
    CHECK(early.wait() == 0);
    CHECK(late.wait() == 0);
    CHECK(early.output() == "one\ntwo\nthree\nfour\n");
    CHECK(late.output() == "three\nfour\n");
  }

  TEST_CASE("logs reads a JobSet's first pod or one that is named, and never a pod that only has its label") {
    const Logs s;
    ray::Kubelet kubelet(s.local(s.w1));
    const Json job = s.submit({}, fakes::kJobSets);
    const Json copy = on(s.placed(job), job);
    const auto run = [&](const char* index, const std::string& workload) {
      Json pod = ray::pod_of(
          copy, Json().set("jobset.sigs.k8s.io/jobset-name", "job").set("jobset.sigs.k8s.io/job-index", "0"),
          {"main"});
      pod.edit({"metadata", "annotations"})
          .set("batch.kubernetes.io/job-completion-index", index)
          .set("kueue.x-k8s.io/workload", workload);
      kubelet.run(pod)->write(kube::name(pod) + "\n");
      return kube::name(pod);
    };
    const std::string first = run("0", kube::name(s.workload(job)));
    const std::string second = run("1", kube::name(s.workload(job)));
    const std::string foreign = run("0", "other");
    EVENTUALLY(s.w1.get(kube::kPods, foreign)["status"]["phase"] == "Running");
    CHECK(s.logs({"jobset/job"}).out == first + "\n");
    CHECK(s.logs({"jobset/job", "--pod", second, "-c", "main"}).out == second + "\n");
    check_refusal(s.logs({"jobset/job", "--pod", foreign}), 1,
                  "has no pod \"" + foreign + "\" on w1; it has job-");
    check_refusal(s.logs({"jobset/job", "-c", "other"}), 1, "has no container \"other\"; it has main");
  }

  TEST_CASE("logs ends for a job that has failed before it had a worker, or whose queue leads to none") {
    const Logs s({.w1 = {.cpu = "0"}});
    const Json job = s.submit();
    fleet::Process reader = s.follow("job");
    EVENTUALLY(contains(s.notes(), "has no worker yet") && s.workload(job));
    set_condition(s.manager, s.workload(job), {"Finished", true, "Failed", "it is invalid"});
    CHECK(reader.wait() == 1);
    CHECK(contains(s.notes(), "has failed before it had a worker"));
    s.submit({.name = "astray", .queue = kLocalQueue});
    CHECK(contains(s.logs({"-f", "astray"}).err, "is in a queue that leads to no worker"));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
