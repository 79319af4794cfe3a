#include <algorithm>

#include "e2e/harness/steps.h"
#include "kueue/names.h"

// A job that waits says why.
namespace rayferry::scenarios {
namespace {

TEST_CASE("a waiting job says what stands in its way on each worker, and starts once that has gone") {
  const Scenario s({.w2 = {.cpu = "1"}});
  s.w1.remove(kueue::kLocalQueues, kQueue);
  s.settle();
  const Json job = s.submit({.cpu = "2"});

  EVENTUALLY(contains(reason(s, job), "w2: "));
  const std::string text = reason(s, job);
  const auto [about_w1, about_w2] = cut(text, "w2: ");
  CHECK(contains(about_w1, "LocalQueue"));
  CHECK(contains(about_w2, "cpu"));
  EVENTUALLY(told(s, job, text));
  CHECK(offers(s, s.w1, job) + offers(s, s.w2, job) == 0);

  set_queue(s, s.w2, {.cpu = "2"});
  CHECK(s.placed(job).name() == "w2");
}

TEST_CASE("a worker that cannot be used gets no offer, and is named with the cause") {
  const Scenario s({.w2 = {.cpu = "0"}});
  s.manager.in(fleet::kKueueNamespace).remove(kube::kSecrets, s.secret_key(s.w1).name);
  EVENTUALLY(is_inactive(s, s.w1));
  const Json job = s.submit();

  EVENTUALLY(contains(reason(s, job), "w1: "));
  CHECK(contains(reason(s, job), "w1: not connected (BadKubeConfig)"));
  CHECK(offers(s, s.w1, job) == 0);
  s.set_kubeconfig(s.w1, s.worker_kubeconfig(s.w1));
  CHECK(s.placed(job).name() == "w1");
}

TEST_CASE("a malformed annotation or an unknown cluster holds a job back until it is corrected") {
  const Scenario s;
  struct Typo {
    std::string key, value, named;
  };
  const Typo typos[] = {
      {"clusters", "w9", "w9"},
      {"cluster-selector", "region in (eu", "rayferry.io/cluster-selector"},
      {"on-worker-lost", "panic", "rayferry.io/on-worker-lost"},
      {"keep-finished", "1 day", "rayferry.io/keep-finished"},
  };
  for (const auto& [key, value, named] : typos) {
    const std::string text = named;
    INFO(text);
    const Json job = s.submit({.name = key, .annotations = prefixed(key, value)});
    EVENTUALLY(contains(reason(s, job), text));
    EVENTUALLY(told(s, job, text));
    CHECK(offers(s, s.w1, job) + offers(s, s.w2, job) == 0);

    annotate(s, job, key, nullptr);
    s.placed(job);
  }
}

TEST_CASE("a malformed annotation on a worker or a config is a reason too") {
  Scenario s({.start = false});
  annotate(s, entry(s, "w1"), "tier", "first");
  annotate(s, entry(s, "w2"), "cordoned", "maybe");
  s.rayferry.start();
  const Json job = s.submit();
  EVENTUALLY(contains(reason(s, job), "rayferry.io/tier") &&
             contains(reason(s, job), "rayferry.io/cordoned"));

  annotate(s, s.manager.get(kueue::kMultiKueueConfigs, s.id), "cluster-selector", "a in (");
  EVENTUALLY(
      contains(kube::condition(s.manager.get(kueue::kAdmissionChecks, s.id), "Active")["message"].str(),
               "rayferry.io/cluster-selector"));
  CHECK(offers(s, s.w1, job) + offers(s, s.w2, job) == 0);
}

TEST_SUITE("local") {
  TEST_CASE("a job that has waited for max-wait is rejected, and one that runs is not") {
    const Scenario s({.w1 = {.cpu = "1"}, .workers = {"w1"}});
    const Json first = s.submit({.name = "first"});
    running(s, first);
    // The limit is set only now, because a busy machine may take longer than that to place the first job.
    s.rayferry.options.flags = {"--max-wait", "3s"};
    s.rayferry.restart();
    const Json second = s.submit({.name = "second"});

    EVENTUALLY(!s.workload(second)["spec"]["active"].boolean(true));
    EVENTUALLY(!kube::is_true(s.workload(second), "QuotaReserved"));
    EVENTUALLY(told(s, s.workload(second), "3s"));
    finish(s.w1, first);
    EVENTUALLY(completed(s, first));
  }

  TEST_CASE("a reason is written only when it changes") {
    Scenario s({.w1 = {.cpu = "2"}, .proxied = {"manager"}});
    const Json large = s.submit({.name = "large", .cpu = "2", .annotations = prefixed("clusters", "w1")});
    running(s, large);
    const Json waiter = s.submit({.name = "waiter", .annotations = prefixed("clusters", "w1")});
    EVENTUALLY(contains(reason(s, waiter), "w1: ") && told(s, waiter, reason(s, waiter)));
    const auto written = [&] {
      return std::ranges::count_if(s.proxy(s.manager).seen(), [](const proxy::Seen& seen) {
        return seen.request.method != "GET" && contains(seen.request.target + seen.request.body, "waiter");
      });
    };
    const auto before = written();

    const Json other = s.submit({.name = "other"});
    finish(running(s, other), other);
    EVENTUALLY(completed(s, other));
    annotate(s, entry(s, "w1"), "tier", "7");
    annotate(s, waiter, "keep-finished", "1m");
    s.settle();
    CHECK(written() == before);

    annotate(s, entry(s, "w1"), "cordoned", "true");
    EVENTUALLY(contains(reason(s, waiter), "cordoned") && told(s, waiter, "cordoned"));
    s.settle();
    CHECK(written() == before + 2);
  }
}

}  // namespace
}  // namespace rayferry::scenarios
