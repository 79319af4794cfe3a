#pragma once

#include "e2e/scenarios/scenario.h"

// Short words for what the tests of placement and of faults do and look at.
namespace rayferry::scenarios::steps {

// With rayferry's default placement.
Setup ranked(Setup setup = {});

// Takes "rayferry.io/" as read: `wish("clusters", "w1")`.
Json wish(const std::string& key, const std::string& value);
// Likewise, on the manager. A null value removes the annotation.
void annotate(const Scenario& s, const Json& object, const std::string& key, const Json& value);
// The MultiKueueCluster, as it is now.
Json entry(const Scenario& s, const std::string& worker);
// Replaces the spec of a worker's ClusterQueue.
void set_queue(const Scenario& s, const Cluster& worker, standin::QueueSpec spec);
// Starts a job of the worker's own, which takes that much of its quota.
Json occupy(const Scenario& s, const Cluster& worker, const std::string& cpu);
// Waits until the job's program has started and the manager shows it, and returns the worker.
const Cluster& running(const Scenario& s, const Json& job);

// The check's message.
std::string reason(const Scenario& s, const Json& job);
// Whether an Event about the job holds that text.
bool told(const Scenario& s, const Json& job, std::string_view text);
// A RayJob's jobDeploymentStatus on that cluster.
std::string state(const Cluster& cluster, const Json& job);
// Whether the manager has the result, and has freed the quota.
bool succeeded(const Scenario& s, const Json& job);
// Whether the worker has neither Workloads nor RayJobs.
bool is_clean(const Cluster& worker);
// How many Workloads were ever made on the worker for that job.
int offers(const Scenario& s, const Cluster& worker, const Json& job);
// The requests that could have changed something in the scenario's namespace, as "METHOD TARGET".
std::vector<std::string> writes(Scenario& s, const Cluster& relayed);

}  // namespace rayferry::scenarios::steps
