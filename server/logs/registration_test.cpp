#include "server/logs/registration.h"

#include <doctest/doctest.h>

#include "base/base64.h"

namespace rayferry::server {
namespace {

// A standby that is ready, on a manager that has no APIService yet.
RegistrationFacts unregistered() {
  return {.api_service = Json(),
          .home = R"({"metadata": {"name": "ferry"}})"_json,
          .deployment = R"({"spec": {"replicas": 2}})"_json,
          .role = R"({"metadata": {"uid": "role-uid"}})"_json,
          .port = 9443,
          .ca_bundle = "first",
          .serving = true};
}

RegistrationFacts registered() {
  RegistrationFacts facts = unregistered();
  facts.api_service = next_registration_write(facts).value().body.set({"metadata", "uid"}, "api-uid");
  return facts;
}

TEST_CASE("any replica that serves registers the log API, once it knows that it is to stay") {
  const Json made = registered().api_service.value();
  CHECK(kube::name(made) == "v1.logs.rayferry.io");
  CHECK(made["spec"]["service"] == R"({"name": "rayferry", "namespace": "ferry", "port": 9443})"_json);
  CHECK(made["metadata"]["ownerReferences"].item(0)["uid"] == "role-uid");

  using Facts = RegistrationFacts;
  for (const auto object : {&Facts::api_service, &Facts::home, &Facts::deployment, &Facts::role}) {
    Facts facts = unregistered();
    (facts.*object).reset();
    CHECK(!next_registration_write(facts));
  }
  Facts stopping = unregistered();
  stopping.serving = false;
  CHECK(!next_registration_write(stopping));
  Facts switched_off = unregistered();
  switched_off.role = Json();
  CHECK(!next_registration_write(switched_off));
}

TEST_CASE("only the leader gives the log API's APIService a new CA bundle") {
  RegistrationFacts facts = registered();
  facts.leading = true;
  CHECK(!next_registration_write(facts));
  facts.ca_bundle = "second";
  CHECK(next_registration_write(facts).value().body["spec"]["caBundle"] == to_base64("second"));
  facts.leading = false;
  CHECK(!next_registration_write(facts));
}

TEST_CASE("a replica that stops unregisters the log API only if no other is to follow") {
  RegistrationFacts stopping = registered();
  stopping.serving = false;
  CHECK(!next_registration_write(stopping));

  const Json deleted = R"({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})"_json;
  for (const auto& [object, state] :
       {std::pair(&RegistrationFacts::home, deleted),
        {&RegistrationFacts::deployment, deleted},
        {&RegistrationFacts::deployment, Json()},
        {&RegistrationFacts::deployment, R"({"spec": {"replicas": 0}})"_json}}) {
    RegistrationFacts facts = stopping;
    facts.*object = state;
    CHECK(next_registration_write(facts).value().verb == kube::Verb::kDelete);
    facts.api_service = Json();
    facts.serving = true;
    CHECK(!next_registration_write(facts));
  }
}

}  // namespace
}  // namespace rayferry::server
