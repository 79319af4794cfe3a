#include <algorithm>

#include "adapter/ray/resources.h"
#include "e2e/harness/steps.h"

// Links, servers, credentials and rayferry itself fail for a while.
namespace rayferry::scenarios {
namespace {

using proxy::Fault;

RunOptions failing_over_after(const std::string& timeout) {
  return {.flags = {"--worker-lost-timeout", timeout, "--late-write-window", "1s"}};
}

// A job runs on w1, which is behind a fault proxy, and could also run on w2.
struct JobBehindProxy : Scenario {
  explicit JobBehindProxy(const RunOptions& run = {}, const Json& annotations = Json::object())
      : Scenario({.proxied = {"w1"}, .run = run}),
        job(submit({.annotations = merge_patched(prefixed("clusters", "w1,w2"), annotations)})) {
    REQUIRE(running(*this, job).name() == "w1");
  }

  void check_ran_once() {
    EVENTUALLY(succeeded(*this, job) && is_clean(w1));
    settle();
    CHECK(starts(job) == "w1");
    CHECK(offers(*this, w2, job) == 0);
  }

  const Json job;
};

TEST_SUITE("local") {
  TEST_CASE("a result survives a copy that deletes itself while rayferry is down") {
    JobBehindProxy s({}, Json().set(fakes::kDeleteSelf, "true"));
    s.crash();
    finish(s.w1, s.job);
    EVENTUALLY(kube::deleting(on(s.w1, s.job)));
    EVENTUALLY(on(s.w1, s.job)["metadata"]["finalizers"] == Json::strings({"rayferry.io/result"}));

    s.rayferry.start();
    s.check_ran_once();
  }

  TEST_CASE("a job that finishes while the link is down delivers its result") {
    JobBehindProxy s;
    cut_off(s, s.w1);
    finish(s.w1, s.job);
    EVENTUALLY(state(s.w1, s.job) == "Complete");

    s.proxy(s.w1).up();
    s.check_ran_once();
  }

  TEST_CASE("a job leaves a worker that stays lost, and the old copy goes when that returns") {
    JobBehindProxy s(failing_over_after("2s"));
    cut_off(s, s.w1);
    EVENTUALLY(s.starts(s.job) == "w1 w2");

    // The old copy's result comes too late to count.
    finish(s.w1, s.job, "fail");
    EVENTUALLY(state(s.w1, s.job) == "Failed");
    s.proxy(s.w1).up();
    EVENTUALLY(is_clean(s.w1));
    finish(s.w2, s.job);
    EVENTUALLY(completed(s, s.job));
    CHECK(s.starts(s.job) == "w1 w2");
  }

  TEST_CASE("with on-worker-lost: wait, a job waits beyond the timeout and says so") {
    JobBehindProxy s(failing_over_after("2s"), prefixed("on-worker-lost", "wait"));
    const Json impatient = s.submit({.name = "impatient", .annotations = prefixed("clusters", "w1,w2")});
    REQUIRE(running(s, impatient).name() == "w1");
    cut_off(s, s.w1);
    EVENTUALLY(s.starts(impatient) == "w1 w2");
    EVENTUALLY(told(s, s.job, "on-worker-lost"));

    s.proxy(s.w1).up();
    finish(s.w1, s.job);
    s.check_ran_once();
  }

  TEST_CASE("a lost worker that returns with the result, before a new attempt, delivers it") {
    JobBehindProxy s(failing_over_after("2s"));
    annotate(s, entry(s, "w2"), "cordoned", "true");
    cut_off(s, s.w1);
    EVENTUALLY(contains(reason(s, s.job), "cordoned"));
    finish(s.w1, s.job);
    EVENTUALLY(state(s.w1, s.job) == "Complete");

    s.proxy(s.w1).up();
    s.check_ran_once();
  }

  TEST_CASE("a worker that stalls delays no job on another, and catches up afterwards") {
    JobBehindProxy s;
    s.proxy(s.w1).set_rule([](const http::Request&) { return Fault::stall(); });
    s.proxy(s.w1).cut_all_connections();
    finish(s.w1, s.job);
    const Json other = s.submit({.name = "other", .annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(completed(s, other));
    CHECK(s.starts(other) == "w2");
    CHECK(state(s.manager, s.job) == "Running");

    s.proxy(s.w1).set_rule(nullptr);
    s.proxy(s.w1).cut_all_connections();
    s.check_ran_once();
  }

  TEST_CASE("time without the manager does not count against a worker") {
    Scenario s({.proxied = {"manager"}, .run = {.flags = {"--worker-lost-timeout", "2s"}}});
    const Json job = s.submit();
    const Cluster& worker = running(s, job);
    s.proxy(s.manager).down();
    worker.patch(adapter::kRayJobs, kube::name(job),
                 Json().set({"metadata", "annotations", fakes::kRunFor}, "3s"));
    EVENTUALLY(state(worker, job) == "Complete");

    s.proxy(s.manager).up();
    EVENTUALLY(completed(s, job) && is_clean(worker));
    CHECK(s.starts(job) == worker.name());
  }

  TEST_CASE("a job outlives restarts of the manager's and the worker's API servers") {
    Scenario s({.workers = {"w1"}});
    const Json job = s.submit();
    running(s, job);
    for (const Cluster* cluster : {&s.manager, &s.w1}) s.local(*cluster).stop_api_server();
    for (const Cluster* cluster : {&s.manager, &s.w1}) s.local(*cluster).start_api_server();

    finish(s.w1, job);
    const Json next = s.submit({.name = "next", .annotations = Json().set(fakes::kOutcome, "succeed")});
    EVENTUALLY(completed(s, job) && completed(s, next) && is_clean(s.w1));
    CHECK(s.starts(job) == "w1");
    CHECK(s.starts(next) == "w1");
  }

  TEST_CASE("a job outlives the rotation of its worker's token and authority") {
    // Only this mode reports on the MultiKueueCluster why a connection fails.
    JobBehindProxy s({.replace_multikueue = true});
    const pki::Identity authority = pki::make_authority("next-ca");
    const std::string tls_dir =
        fleet::write_identity(fleet::scratch(s.id + "/next"), pki::issue(authority, "w1", {}, {"127.0.0.1"}));
    proxy::FaultProxy next(fleet::loop(),
                           {.server = s.w1.connection().server,
                            .certificate_authority = s.w1.connection().certificate_authority},
                           tls_dir);
    const std::string old_token = s.worker_account(s.w1).token;
    const std::string new_token = s.w1.in(fleet::kKueueNamespace).token(s.worker_account(s.w1).name);
    REQUIRE(new_token != old_token);
    next.set_rule([&](const http::Request& request) {
      return contains(http::header(request.headers, "Authorization"), old_token) ? Fault::answer(401)
                                                                                 : Fault::pass();
    });
    const auto use = [&](const std::string& ca_pem, const std::string& token) {
      s.set_kubeconfig(s.w1, fleet::make_kubeconfig("w1", next.url(), ca_pem, Json().set("token", token)));
    };
    const auto complains_of = [&](std::string_view cause) {
      const Json active = kube::condition(entry(s, "w1"), "Active");
      return active["status"] == "False" && contains(active["message"].str(), cause);
    };

    use(s.w1.ca_pem(), old_token);
    EVENTUALLY(complains_of("certificate"));
    CHECK(next.seen().empty());
    finish(s.w1, s.job);
    use(authority.certificate, old_token);
    EVENTUALLY(complains_of("from the fault proxy"));
    use(authority.certificate, new_token);
    s.check_ran_once();
    CHECK_FALSE(contains(s.rayferry.log(), old_token));
  }

  TEST_CASE("the manager's token file is read again once its token is refused") {
    Scenario s({.proxied = {"manager"}, .start = false});
    const std::string old_token = s.manager_account(s.manager).token;
    const std::string token_file = fleet::write_file(fleet::scratch(s.id + "/token"), old_token);
    const Json kubeconfig = fleet::make_kubeconfig("manager", s.proxy(s.manager).url(), s.manager.ca_pem(),
                                                   Json().set("tokenFile", token_file));
    s.rayferry.options.kubeconfig_file =
        fleet::write_file(fleet::scratch(s.id + "/by-file"), kubeconfig.dump());
    s.start();
    const Json job = s.submit();
    const Cluster& worker = running(s, job);

    fleet::write_file(token_file,
                      s.manager.in(fleet::kKueueNamespace).token(s.manager_account(s.manager).name));
    s.proxy(s.manager).set_rule([old_token](const http::Request& request) {
      return contains(http::header(request.headers, "Authorization"), old_token) ? Fault::answer(401)
                                                                                 : Fault::pass();
    });
    finish(worker, job);
    EVENTUALLY(completed(s, job));
  }
}

}  // namespace
}  // namespace rayferry::scenarios
