#pragma once

#include <functional>

#include "kube/client/api.h"

// What the simulation takes for granted about an API server. The same checks run against the in-memory
// server and a real one, so that the model cannot drift.
namespace rayferry::memory {

// The custom resource that the checks use: namespaced, with a status subresource. They create its CRD, which
// means nothing to an in-memory server; tell that one to serve it.
inline const kube::Resource kWidgets{"contract.rayferry.io", "v1", "Widget", "widgets"};

// Runs the Api's clock until `done` holds.
using Pump = std::function<void(const std::function<bool()>& done)>;

// Call it from a doctest case, with a fresh cluster that collects garbage.
void check_contract(kube::Api& api, const Pump& pump);

}  // namespace rayferry::memory
