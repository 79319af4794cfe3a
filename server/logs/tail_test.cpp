#include "server/logs/tail.h"

#include <doctest/doctest.h>

#include "adapter/ray/dashboard.h"
#include "adapter/ray/job.h"
#include "dispatcher/model/record.h"
#include "kueue/names.h"
#include "server/logs/keeper.h"
#include "testing/scripted_server.h"

namespace rayferry::server {
namespace {

Json holding(const std::string& packed) { return Json().set({"metadata", "annotations", kTailMark}, packed); }

TEST_CASE("a tail is cut at a line until it fits, and is read back only for its own run") {
  LogTail tail{.run = "r"};
  tail.append("one\n\xff two");
  const auto whole = saved_tail(holding(pack_tail(tail)), "r");
  CHECK(show_tail(whole, "", {}) == "one\n\xff two");
  CHECK(!saved_tail(holding(pack_tail(tail)), "other"));
  CHECK(!saved_tail(holding(R"({"run": "r", "zlib": "AAAA", "size": 9})"), "r"));

  std::string all = tail.text;
  for (int line = 0; line < 100'000; ++line) {
    const std::string text = "line " + short_hash(std::to_string(line)) + "\n";
    tail.append(text);
    all += text;
  }
  CHECK(tail.text.size() <= 2 * kMaxTailBytes);
  const std::string packed = pack_tail(tail);
  CHECK(packed.size() <= kMaxPackedTailBytes);
  CHECK(packed.size() > kMaxPackedTailBytes * 3 / 4);
  const LogTail saved = saved_tail(holding(packed), "r").value_or(LogTail{});
  CHECK((saved.cut && saved.size == all.size() && saved.text.starts_with("line ") &&
         all.ends_with(saved.text)));

  const std::string one_line = pack_tail({"r", std::string(1 << 20, 'x') + "\n", (1 << 20) + 1});
  CHECK(saved_tail(holding(one_line), "r").value_or(LogTail{}).text.size() == kMaxTailBytes);
}

TEST_CASE("a reader is told where a tail lacks something, and the status makes up for its end") {
  const LogTail early{.text = "a\nb\n", .early = true};
  CHECK(show_tail(early, "b\nc\n", {}) == "a\nb\nc\n");
  CHECK(show_tail(early, "a\nb\n", {}) == "a\nb\n");
  CHECK(show_tail(early, "c\n", {}).starts_with("a\nb\n[rayferry: output may be missing here"));
  CHECK(show_tail(early, "", 1).starts_with("b\n[rayferry: this was read while the job ran"));
  const LogTail shortened{.text = "a\nb\n", .cut = true};
  CHECK(show_tail(shortened, "b\n", {}) == "[rayferry: earlier output was not saved]\na\nb\n");
  CHECK(show_tail(shortened, "", 1) == "b\n");
  CHECK(adapter::lines_in_status(
            Json().set({"status", "message"}, "failed, last available logs (cut):\na\nb")) == "a\nb");
  CHECK(adapter::lines_in_status(Json().set({"status", "message"}, "failed\nbadly")).empty());
}

TEST_CASE("a dashboard's answer gives the same log wherever it is split") {
  std::string answer = R"({"logs": ")";
  std::string log;
  for (int i = 0; i < 2200; ++i) {
    answer += R"(a\n\\\"\u00e9\ud83d\ude00€\\n\t)";
    log += "a\n\\\"é😀€\\n\t";
  }
  answer += "\"}\n";
  for (std::size_t at = answer.size() - 60; at <= answer.size(); ++at) {
    adapter::DashboardAnswer reader;
    std::string text = reader.feed(answer.substr(0, at)).value_or("?");
    CHECK(!text.empty());
    text += reader.feed(answer.substr(at)).value_or("?");
    CHECK((text + reader.finish().value_or("?") == log));
  }
  CHECK(!adapter::DashboardAnswer().feed(std::string(1 << 20, '<')));
}

Json copy_with_tail(const std::string& name, const char* outcome, int ended) {
  Json copy = kube::object_at(name, 1, "uid-" + name);
  copy.edit({"metadata", "labels"}).set(kTailMark, outcome).set(kueue::kOriginLabel, "rayferry");
  return copy.set({"status", "endTime"}, format_time(WallTime() + 1h * ended));
}

TEST_CASE("the budget drops the oldest successes and then the oldest failures, and lists only when it must") {
  kube::ScriptedServer server;
  const dispatcher::Options options;
  const std::size_t cost = tail_cost("");
  TailBudget budget([&](const Json& copy) { return options.has_our_origin(copy); }, 2 * cost);
  std::vector copies{copy_with_tail("old-failure", "failed", 1)};
  budget.charge(*server.api, cost);
  server.next().answer(200, kube::page_of(copies, 1));
  budget.charge(*server.api, cost);
  CHECK(server.quiet());

  budget.charge(*server.api, cost);
  copies.insert(
      copies.end(),
      {copy_with_tail("new-success", "succeeded", 4), copy_with_tail("new-failure", "failed", 3),
       copy_with_tail("old-success", "succeeded", 2),
       copy_with_tail("foreign", "succeeded", 0).erase({"metadata", "labels", kueue::kOriginLabel})});
  server.next().answer(200, kube::page_of(copies, 2));
  for (const std::string name : {"old-success", "new-success", "old-failure"}) {
    kube::Exchange& drop = server.next();
    CHECK(kube::uid(drop.body()) == "uid-" + name);
    CHECK(tail_was_dropped(drop.body()));
    CHECK(contains(drop.request.body, R"("annotations":{"rayferry.io/log-tail":null})"));
    drop.answer(name == "new-success" ? 404 : 200, Json::object());
  }
  CHECK(server.quiet());
}

struct KeeperRig : kube::ScriptedServer {
  // Shows the keeper a job whose copy has that status.
  void show(const std::string& name, const char* state, const char* outcome, const char* keep = "1h") {
    Json job =
        kube::object_at(name, 1, name).set("kind", "RayJob").set({"spec", "submissionMode"}, "HTTPMode");
    job.set({"metadata", "annotations", dispatcher::kKeepFinished}, keep);
    Json copy = Json(job).set({"metadata", "annotations", dispatcher::kJobUidAnnotation}, name);
    copy.edit("status").set("jobDeploymentStatus", state).set("jobStatus", outcome).set("jobId", "id");
    copy.edit("status").set("rayClusterName", name).set({"rayClusterStatus", "head", "serviceName"}, "head");
    keeper.notice({.ref = {"RayJob", kube::key(job)},
                   .kind = adapter::find_kind(options.kinds, "RayJob"),
                   .job = dispatcher::with_attempt(job, {.cluster = "w1", .id = "a"}),
                   .copies = {{&worker, copy}}});
    run = adapter::log_source(*options.kind("RayJob"), copy)->run;
  }

  void serve(const std::string& log) {
    next().answer(200, Json::object());
    kube::Exchange& dashboard = next().open();
    dashboard.data(Json().set("logs", log).dump());
    dashboard.end({.status = 200});
  }

  dispatcher::Options options;
  dispatcher::Cluster worker{.name = "w1"};
  std::string run;
  bool leading = true;
  TailKeeper keeper{clock,
                    options,
                    {[this](const std::string&) { return api.get(); }, [this] { return leading; },
                     [](const Json&) { return true; }}};
};

TEST_CASE("the keeper saves the last tail that it could read, tries again, and then forgets the job") {
  KeeperRig rig;
  rig.show("j", "Running", "RUNNING");
  rig.serve("one\n");
  rig.serve("one\ntwo\n");
  rig.show("j", "Running", "FAILED");
  rig.serve("one\ntwo\nthree\n");
  rig.show("j", "Failed", "FAILED");
  rig.next().answer(404, Json::object());
  rig.next().answer(500, Json::object());
  kube::Exchange& save = rig.next();
  CHECK(kube::uid(save.body()) == "j");
  CHECK(kube::label(save.body(), kTailMark) == "failed");
  CHECK(show_tail(saved_tail(save.body(), rig.run), "", {}) == "one\ntwo\nthree\n");
  save.answer(200, Json::object());
  CHECK(rig.keeper.size() == 0);
  CHECK(rig.next().query("labelSelector").starts_with(kTailSelector));
}

TEST_CASE("the keeper reads few logs at once, an ending job's first, and none that would not be kept") {
  KeeperRig rig;
  rig.show("unkept", "Running", "RUNNING", "0s");
  CHECK(rig.quiet());
  for (int i = 0; i < 20; ++i) rig.show("j" + std::to_string(i), "Running", "RUNNING");
  CHECK(rig.exchanges.size() == 3);
  rig.show("j19", "Complete", "SUCCEEDED");
  CHECK(rig.exchanges.back().path().ends_with("/rayclusters/j19"));

  rig.leading = false;
  CHECK(rig.clock.run_until([&] { return rig.keeper.size() == 0; }, 5min));
  CHECK(std::ranges::count(rig.exchanges, "GET", [](const auto& e) { return e.request.method; }) ==
        std::ssize(rig.exchanges));
}

}  // namespace
}  // namespace rayferry::server
