#include "kube/client/events.h"

#include "kube/meta/selector.h"
#include "testing/scripted_server.h"

namespace rayferry::kube {
namespace {

struct Recording : ScriptedServer {
  EventRecorder recorder{*api, "rayferry.io/dispatcher", "pod-1"};
  Event event{object_at("a", 1), true, "Waiting", "no room"};
};

TEST_CASE_FIXTURE(Recording, "an Event fits the server's limits") {
  event.regarding =
      object_at(std::string(235, 'a') + ".-" + std::string(16, 'b'), 1).erase({"metadata", "namespace"});
  event.note = std::string(5000, 'x');
  recorder.record(event);
  const Json sent = next().body();
  CHECK(is_object_name(name(sent)));
  CHECK(ns(sent) == "default");
  CHECK(sent["note"].str().size() == 1024);
  CHECK(sent["type"] == "Warning");
  CHECK(sent["regarding"]["uid"] == "u1");
  CHECK(sent["eventTime"] == "2026-01-01T00:00:00.000000Z");
}

TEST_CASE_FIXTURE(Recording, "repeats fold into a series, which is made anew once it has expired") {
  for (int i = 0; i < 50; ++i) recorder.record(event);
  next().answer(201, Json::object());
  Exchange& patch = next();
  CHECK(patch.request.method == "PATCH");
  CHECK(patch.body()["series"]["count"] == 50);
  patch.answer(404, Json::object());
  Exchange& again = next();
  CHECK(again.request.method == "POST");
  CHECK(again.body()["series"]["count"] == 50);
  again.answer(201, Json::object());
  clock.advance(1h);
  CHECK(quiet());
}

TEST_CASE_FIXTURE(Recording, "an Event is given up after three failures") {
  recorder.record(event);
  for (int i = 0; i < 3; ++i) next().end({});
  clock.advance(1h);
  CHECK(quiet());
}

TEST_CASE_FIXTURE(Recording, "a flood takes two connections, and its excess is dropped") {
  for (int i = 0; i < 3000; ++i) recorder.record({object_at(std::to_string(i), 1), false, "Sent"});
  CHECK(exchanges.size() == 2);
  while (!quiet()) next().answer(201, Json::object());
  CHECK(exchanges.size() == 1002);
}

}  // namespace
}  // namespace rayferry::kube
