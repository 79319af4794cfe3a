#include "testing/memory/contract.h"

#include <doctest/doctest.h>

#include <ostream>

#include "testing/memory/contract_session.h"
#include "testing/resources.h"

namespace rayferry::memory {
namespace {

using kube::Reply;
using kube::Request;
using kube::Verb;
using Session = ContractSession;

std::int64_t generation(const Json& object) { return object["metadata"]["generation"].integer(); }
Json held() { return R"({"metadata": {"finalizers": ["rayferry.io/test"]}})"_json; }
Json labelled(const Json& colour) { return Json().set({"metadata", "labels", "colour"}, colour); }

Request replace(const kube::Resource& resource, const Json& object, std::string subresource = {}) {
  return {Verb::kReplace, resource, kube::key(object), std::move(subresource), object};
}

std::string names(const Json& list) {
  std::string all;
  for (const Json& item : list["items"].items()) all += kube::name(item);
  return all;
}

std::string summary(const Json& event) { return event["type"].str() + " " + kube::name(event["object"]); }

void install_widgets(Session& s) {
  s.must(kube::create(kCrds, R"({
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.contract.rayferry.io"},
    "spec": {"group": "contract.rayferry.io", "scope": "Namespaced",
      "names": {"kind": "Widget", "plural": "widgets"},
      "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}
  })"_json));
  s.repeat_until(s.list(), &Reply::ok);
}

void creating(Session& s) {
  const Json made = s.create("a", R"({"metadata": {"uid": "mine", "labels": {}}, "status": {"n": 1}})"_json);
  CHECK(kube::uid(made).size() == 36);
  CHECK(generation(made) == 1);
  CHECK(parse_time(made["metadata"]["creationTimestamp"].str()));
  CHECK_FALSE(made["metadata"]["labels"]);
  CHECK_FALSE(made["status"]);
  CHECK(s.must(s.get("a")) == made);

  const auto creation = [&](const std::string& name, const Json& content = {}) {
    return kube::create(kWidgets, s.object(kWidgets, name, content));
  };
  CHECK(s.outcome(creation("a")) == "409 AlreadyExists");
  CHECK(s.outcome(creation("Not_A_Name")) == "422 Invalid");
  CHECK(s.outcome(creation("b", labelled("not a value"))) == "422 Invalid");
  CHECK(s.outcome(creation("b", R"({"metadata": {"ownerReferences": [{"uid": "x"}]}})"_json)) ==
        "422 Invalid");
  Request stale = creation("b");
  stale.body.set({"metadata", "resourceVersion"}, "1");
  CHECK(s.outcome(stale) == "500");
  CHECK(s.outcome(kube::dry_run(creation("b"))) == "201");
  CHECK(s.outcome(creation("b")) == "201");
}

void absence(Session& s) {
  const Reply object = s.send(s.get("a"));
  CHECK(object.body == R"({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
    "code": 404, "reason": "NotFound", "message": "widgets.contract.rayferry.io \"a\" not found",
    "details": {"group": "contract.rayferry.io", "kind": "widgets", "name": "a"}})"_json);
  CHECK(s.send(s.patch("a", labelled("red"))).absent());
  CHECK(s.send({.verb = Verb::kDelete, .resource = kWidgets, .key = {s.ns(), "a"}}).absent());

  const Reply route = s.send(s.get("a", {"none.rayferry.io", "v1", "Nothing", "nothings"}));
  CHECK(route.code == 404);
  CHECK_FALSE(route.absent());

  const Reply homeless =
      s.send(kube::create(kWidgets, s.object(kWidgets, "a").set({"metadata", "namespace"}, "none")));
  CHECK(homeless.code == 404);
  CHECK(homeless.body["details"] == R"({"kind": "namespaces", "name": "none"})"_json);
  CHECK(s.send(kube::get(kWidgets, {"none", "a"})).absent());
}

void replacing(Session& s) {
  const Json first = s.create("a", R"({"spec": {"n": 1}})"_json);
  CHECK(s.must(replace(kWidgets, first)) == first);
  const Json second = s.must(replace(kWidgets, Json(first).erase("spec")));
  CHECK_FALSE(second["spec"]);
  CHECK(kube::newer(kube::version(second), kube::version(first)));
  CHECK(s.outcome(replace(kWidgets, first)) == "409 Conflict");
  CHECK(s.outcome(replace(kWidgets, Json(second).set({"metadata", "uid"}, "other"))) == "409 Conflict");
  CHECK(s.outcome(replace(kWidgets, s.object(kWidgets, "a"))) == "422 Invalid");

  CHECK(generation(s.create("map", {}, kube::kConfigMaps)) == 0);
  CHECK(s.outcome(replace(kube::kConfigMaps, s.object(kube::kConfigMaps, "map", labelled("red")))) == "200");
  const Json lease = s.create("lease", {}, kube::kLeases);
  CHECK(s.outcome(replace(kube::kLeases, s.object(kube::kLeases, "lease"))) == "422 Invalid");
  CHECK(s.outcome(replace(kube::kLeases, Json(lease).set({"spec", "holderIdentity"}, "a"))) == "200");
  CHECK(s.outcome(replace(kube::kLeases, Json(lease).set({"spec", "holderIdentity"}, "b"))) ==
        "409 Conflict");
}

void replacing_what_has_gone(Session& s) {
  const Json widget = s.create("a");
  s.must(kube::remove(kWidgets, widget));
  CHECK(s.outcome(replace(kWidgets, widget)) == "404 NotFound");

  const Json lease = s.create("lease", {}, kube::kLeases);
  s.must(kube::remove(kube::kLeases, lease));
  CHECK(s.outcome(replace(kube::kLeases, lease)) == "409 Conflict");
  CHECK(s.outcome(replace(kube::kLeases, Json(lease).erase({"metadata", "uid"}))) == "201");
}

void patching(Session& s) {
  const Json first = s.create("a", R"({"spec": {"gone": 1, "kept": 2, "list": [1, 2]}})"_json);
  const Json merged = s.must(s.patch("a", R"({"spec": {"gone": null, "list": [3]}})"_json));
  CHECK(merged["spec"] == R"({"kept": 2, "list": [3]})"_json);
  CHECK(generation(merged) == 2);
  CHECK(s.must(s.patch("a", R"({"spec": {"kept": 2}})"_json)) == merged);
  CHECK(generation(s.must(s.patch("a", labelled("red")))) == 2);
  CHECK_FALSE(s.must(s.patch("a", labelled(nullptr)))["metadata"]["labels"]);
  CHECK(s.outcome(kube::update(kWidgets, first, Json(first).set("spec", 1))) == "409 Conflict");
  CHECK(s.outcome(s.patch("a", R"({"metadata": {"uid": "other"}})"_json)) == "422 Invalid");

  CHECK(s.must(s.patch("a", R"([
    {"op": "test", "path": "/spec/kept", "value": 2}, {"op": "add", "path": "/spec/list/-", "value": 4},
    {"op": "replace", "path": "/spec/list/0", "value": 5}, {"op": "add", "path": "/spec/a~1b", "value": 6},
    {"op": "copy", "from": "/spec/kept", "path": "/spec/list/1"}, {"op": "remove", "path": "/spec/kept"},
    {"op": "move", "from": "/spec/list", "path": "/spec/moved"}, {"op": "test", "path": "/spec/none", "value": null}
  ])"_json))["spec"] == R"({"a/b": 6, "moved": [5, 2, 4]})"_json);
  CHECK(s.outcome(s.patch("a", R"([{"op": "test", "path": "/spec/a~1b", "value": 7}])"_json)) ==
        "422 Invalid");
  CHECK(s.outcome(s.patch("a", R"([{"op": "add", "path": "/no/parent", "value": 7}])"_json)) ==
        "422 Invalid");
  CHECK(s.outcome(s.patch("a", R"([{"op": "remove", "path": "/spec/none"}])"_json)) == "422 Invalid");
}

void applying(Session& s) {
  const auto apply = [&](const Json& content) {
    return kube::apply(kWidgets, s.object(kWidgets, "a", content));
  };
  Request status = apply(R"({"status": {"n": 1}})"_json);
  status.subresource = "status";
  CHECK(s.outcome(status) == "404 NotFound");
  CHECK(s.outcome(apply(R"({"metadata": {"uid": "gone"}})"_json)) == "409 Conflict");
  CHECK(s.outcome(apply(R"({"spec": {"mine": 1, "dropped": 2}})"_json)) == "201");
  s.must(s.patch("a", R"({"spec": {"theirs": 3}})"_json));
  CHECK(s.must(apply(R"({"spec": {"mine": 4}})"_json))["spec"] == R"({"mine": 4, "theirs": 3})"_json);
  CHECK(s.must(status)["status"] == R"({"n": 1})"_json);
  CHECK(s.outcome(apply(R"({"metadata": {"resourceVersion": "1"}})"_json)) == "409 Conflict");
}

void status_subresource(Session& s) {
  const Json first = s.create("a", R"({"spec": {"n": 1}})"_json);
  CHECK(s.must(s.patch("a", R"({"status": {"n": 1}})"_json))["status"].is_null());
  const Json second =
      s.must(s.patch("a", labelled("red").set({"spec", "n"}, 2).set({"status", "n"}, 2), "status"));
  CHECK(second["status"] == R"({"n": 2})"_json);
  CHECK(second["spec"] == first["spec"]);
  CHECK_FALSE(second["metadata"]["labels"]);
  CHECK(generation(second) == 1);
  CHECK(s.must(replace(kWidgets, Json(second).erase("status"))) == second);
  CHECK(s.outcome(kube::update_status(kWidgets, first, second)) == "409 Conflict");
  CHECK(s.outcome(s.patch("a", R"({"metadata": {"uid": "other"}, "status": {"n": 3}})"_json, "status")) ==
        "200");
}

void deleting(Session& s) {
  const Json first = s.create("a");
  const Json second = s.must(s.patch("a", labelled("red")));
  CHECK(s.outcome(kube::remove_if_unchanged(kWidgets, first)) == "409 Conflict");
  const Json answer = s.must(kube::remove_if_unchanged(kWidgets, second));
  CHECK(answer["status"] == "Success");
  CHECK(answer["details"]["uid"] == kube::uid(first));
  CHECK(kube::uid(s.create("a")) != kube::uid(first));
  CHECK(s.outcome(kube::remove(kWidgets, first)) == "409 Conflict");
}

void finalizers(Session& s) {
  const Json made = s.create("a", held());
  const Json dying = s.must(kube::remove(kWidgets, made));
  CHECK(kube::deleting(dying));
  CHECK(generation(dying) == 2);
  CHECK(s.must(kube::remove(kWidgets, made)) == dying);
  CHECK(s.outcome(kube::create(kWidgets, s.object(kWidgets, "a"))) == "409 AlreadyExists");
  CHECK(s.outcome(kube::update(kWidgets, dying, kube::with_finalizer(dying, "rayferry.io/more"))) ==
        "422 Invalid");

  s.watch({{"resourceVersion", kube::version(dying)}});
  const Json freed = s.must(s.patch("a", R"({"metadata": {"finalizers": null}})"_json));
  CHECK_FALSE(freed["metadata"]["finalizers"]);
  CHECK(kube::version(freed) == kube::version(dying));
  CHECK(s.send(s.get("a")).absent());
  const Json event = s.next_event();
  CHECK(summary(event) == "DELETED a");
  CHECK(kube::has_finalizer(event["object"], "rayferry.io/test"));
  CHECK(kube::newer(kube::version(event["object"]), kube::version(dying)));
}

void listing(Session& s) {
  for (const char* name : {"c", "a", "d", "b"}) s.create(name, labelled(*name < 'c' ? "red" : "blue"));
  CHECK(names(s.must(s.list({{"labelSelector", "colour in (red)"}}))) == "ab");
  CHECK(names(s.must(s.list({{"fieldSelector", "metadata.name=c"}}))) == "c");
  CHECK(names(s.must(s.list({{"fieldSelector", "metadata.name!=c"}}))) == "abd");
  CHECK(s.outcome(s.list({{"labelSelector", "a in b"}})) == "400 BadRequest");
  CHECK(s.outcome(s.list({{"fieldSelector", "spec.n=1"}})) == "400 BadRequest");

  const Json first = s.must(s.list({{"limit", "3"}}));
  CHECK(names(first) == "abc");
  CHECK(first["items"].item(0)["kind"] == "Widget");
  s.must(kube::remove(kWidgets, s.must(s.get("d"))));
  s.create("e");
  const Json last = s.must(s.list({{"limit", "3"}, {"continue", first["metadata"]["continue"].str()}}));
  CHECK(names(last) == "d");
  CHECK(kube::version(last) == kube::version(first));
  CHECK(last["metadata"]["continue"].str().empty());

  s.create("secret", {}, kube::kSecrets);
  const Json built_in = s.must(s.list({}, kube::kSecrets));
  CHECK(names(built_in) == "secret");
  CHECK_FALSE(built_in["items"].item(0)["kind"]);
}

void watching(Session& s) {
  const std::string start = kube::version(s.create("before", labelled("red")));
  const Json made = s.create("a", labelled("red"));
  s.watch({{"resourceVersion", start}, {"labelSelector", "colour=red"}});
  CHECK(summary(s.next_event()) == "ADDED a");
  s.must(s.patch("a", labelled("red")));
  s.create("unselected");
  const Json edited = s.must(s.patch("a", R"({"spec": {"n": 1}})"_json));
  const Json modified = s.next_event();
  CHECK(summary(modified) == "MODIFIED a");
  CHECK(kube::version(modified["object"]) == kube::version(edited));

  const Json repainted = s.must(s.patch("a", labelled("blue")));
  const Json left = s.next_event();
  CHECK(summary(left) == "DELETED a");
  CHECK(kube::label(left["object"], "colour") == "red");
  CHECK(kube::version(left["object"]) == kube::version(repainted));
  s.must(s.patch("a", labelled("red")));
  CHECK(summary(s.next_event()) == "ADDED a");
  s.must(kube::remove(kWidgets, made));
  CHECK(summary(s.next_event()) == "DELETED a");

  s.watch({{"resourceVersion", "0"}, {"fieldSelector", "metadata.name=before"}, {"timeoutSeconds", "1"}});
  CHECK(summary(s.next_event()) == "ADDED before");
  CHECK_FALSE(s.next_event());
}

void watch_upkeep(Session& s) {
  const std::string start = kube::version(s.create("a"));
  s.watch({{"resourceVersion", start},
           {"labelSelector", "colour"},
           {"allowWatchBookmarks", "true"},
           {"timeoutSeconds", "5"}});
  const std::string unseen = kube::version(s.create("unselected"));
  const Json bookmark = s.next_event();
  CHECK(bookmark["type"] == "BOOKMARK");
  CHECK_FALSE(kube::newer(unseen, kube::version(bookmark["object"])));

  s.watch({{"resourceVersion", "1"}});
  const Json error = s.next_event();
  CHECK(error["type"] == "ERROR");
  CHECK(error["object"]["code"] == 410);
  CHECK(error["object"]["reason"] == "Expired");
  CHECK_FALSE(s.next_event());
}

Json create_owned(Session& s, const std::string& name, const Json& owner, Json content = {}) {
  content.edit({"metadata", "ownerReferences"})
      .push(Json::object({{"apiVersion", "v1"},
                          {"blockOwnerDeletion", true},
                          {"kind", "ConfigMap"},
                          {"name", kube::name(owner)},
                          {"uid", kube::uid(owner)}}));
  return s.create(name, content, kube::kConfigMaps);
}

void collecting_garbage(Session& s) {
  const auto map = [&](const std::string& name) { return s.get(name, kube::kConfigMaps); };
  const auto remove = [&](const Json& object, const char* policy) {
    Request request = kube::remove(kube::kConfigMaps, object);
    request.body.set("propagationPolicy", policy);
    return s.must(request);
  };
  const Json owner = s.create("owner", {}, kube::kConfigMaps);
  create_owned(s, "grandchild", create_owned(s, "child", owner));
  remove(owner, "Background");
  s.repeat_until(map("grandchild"), &Reply::absent);
  create_owned(s, "latecomer", owner);
  s.repeat_until(map("latecomer"), &Reply::absent);

  const Json leaver = s.create("leaver", {}, kube::kConfigMaps);
  create_owned(s, "orphan", leaver);
  CHECK(kube::has_finalizer(remove(leaver, "Orphan"), "orphan"));
  s.repeat_until(map("leaver"), &Reply::absent);
  CHECK_FALSE(s.must(map("orphan"))["metadata"]["ownerReferences"]);

  const Json waiter = s.create("waiter", {}, kube::kConfigMaps);
  create_owned(s, "blocker", waiter, held());
  remove(waiter, "Foreground");
  const Json blocker =
      s.repeat_until(map("blocker"), [](const Reply& r) { return kube::deleting(r.body); }).body;
  CHECK(kube::has_finalizer(s.must(map("waiter")), "foregroundDeletion"));
  s.must(kube::update(kube::kConfigMaps, blocker, kube::without_finalizer(blocker, "rayferry.io/test")));
  s.repeat_until(map("waiter"), &Reply::absent);
}

void discovery(Session& s) {
  CHECK(s.must(kube::get_path("/version"))["major"] == "1");
  CHECK(s.send(kube::get_path("/apis/none.rayferry.io/v1")).code == 404);
  CHECK(s.must(kube::get_path("/api/v1"))["resources"].find("name", "namespaces")["namespaced"] == false);
  const Json resources =
      s.repeat_until(kube::get_path("/apis/contract.rayferry.io/v1"), &Reply::ok).body["resources"];
  CHECK(resources.find("name", "widgets")["kind"] == "Widget");
  CHECK(resources.find("name", "widgets")["namespaced"] == true);
  CHECK(resources.find("name", "widgets/status"));

  const auto url = [](const Reply& index) {
    return index.body["paths"]["apis/contract.rayferry.io/v1"]["serverRelativeURL"].str();
  };
  const Reply index =
      s.repeat_until(kube::get_path("/openapi/v3"), [&](const Reply& r) { return !url(r).empty(); });
  const std::string path = "/openapi/v3/apis/contract.rayferry.io/v1";
  CHECK(url(index).starts_with(path + "?hash="));
  const Json schema = s.must(kube::get_path(path))["components"]["schemas"]["io.rayferry.contract.v1.Widget"];
  CHECK(schema["x-kubernetes-group-version-kind"].item(0)["kind"] == "Widget");
}

}  // namespace

void check_contract(kube::Api& api, const Pump& pump) {
  int sessions = 0;
  for (const auto clause : {install_widgets, creating, absence, replacing, replacing_what_has_gone, patching,
                            applying, status_subresource, deleting, finalizers, listing, watching,
                            watch_upkeep, collecting_garbage, discovery}) {
    Session session(api, pump, "contract-" + std::to_string(++sessions));
    CAPTURE(session.ns());
    Json ns = R"({"apiVersion": "v1", "kind": "Namespace"})"_json;
    session.must(kube::create(kube::kNamespaces, ns.set({"metadata", "name"}, session.ns())));
    CHECK_NOTHROW(clause(session));
  }
}

}  // namespace rayferry::memory
