#pragma once

#include <map>
#include <optional>

#include "base/json.h"

// Builds the RayJob for `rayferry submit`.
namespace rayferry::adapter {

// The keys are resources, such as "cpu", and the values are quantities.
using PodSize = std::map<std::string, std::string>;
inline constexpr const char* kGpu = "nvidia.com/gpu";

// Whatever is empty or unset here stays as the template has it, or gets a default if there is no template.
struct Submission {
  Json job_template;
  std::vector<std::string> command;
  std::string image;
  PodSize head;
  PodSize worker;
  std::optional<std::int64_t> workers;
  std::string
      gpu_type;  // This is a node label as KEY=VALUE, or the value of the label that NVIDIA's tools set.
  std::map<std::string, std::string> environment;
  Json runtime_env;  // This replaces the template's.
  // These ConfigMaps each have one file, and the files in the order of their names are a .tar.gz of the
  // folder.
  std::vector<std::string> code_parts;
};

Result<Json> make_ray_job(const Submission& submission);

}  // namespace rayferry::adapter
