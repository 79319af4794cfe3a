#pragma once

#include <string>

#include "kube/meta/object.h"

// The jobs that all parts of the benchmark run, and what KubeRay would say about them.
namespace rayferry::benchmark {

// An average job asks for about this much.
inline constexpr int kCpusPerJob = 11;
inline constexpr int kGibPerJob = 22;
inline constexpr int kGpusPerJob = 3;

// Every cluster needs these namespaces and WorkloadPriorityClasses.
std::vector<std::string> namespaces();
std::vector<Json> priority_classes();

// A job's name ends in a number, from which all else follows.
kube::Key key_of(const std::string& name);
// Returns a RayJob for a dispatcher. Any 10,000 consecutive numbers give as many shapes, which differ in
// namespace, priority, replicas, CPU, memory or GPUs. Each job also has random text of its own.
Json sample_job(const std::string& name, const std::string& queue);
Json running_status(const std::string& job, WallTime now);
Json complete_status(Json running, WallTime now);

inline const std::string& state_of(const Json& job) { return job["status"]["jobDeploymentStatus"].str(); }

}  // namespace rayferry::benchmark
