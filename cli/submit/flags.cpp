#include "cli/submit/flags.h"

#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "base/file.h"
#include "cli/job/outcome.h"
#include "cli/submit/fresh_job.h"
#include "cli/submit/runtime_env.h"
#include "kube/meta/quantity.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

Result<> read_template(const Arguments& arguments, SubmitOptions& options) {
  if (!arguments.has("--filename")) return {};
  const std::string file = arguments.value("--filename");
  const auto job = mapping_in(read_file(file), file);
  if (!job) return Error{job.error()};
  if ((*job)["kind"] != adapter::kRayJobs.kind) return Error{file + ": expected a RayJob"};
  options.submission.job_template =
      as_fresh_job(*adapter::find_kind(adapter::built_in_kinds(), "RayJob"), *job, {});
  options.metadata = options.submission.job_template["metadata"];
  return {};
}

Result<> read_metadata(const Arguments& arguments, Json& metadata) {
  const auto labels = labels_flag(arguments, "--label");
  if (!labels) return Error{labels.error()};
  for (const auto& [key, value] : labels->members()) metadata.set({"labels", key}, value);
  for (const auto& [flag, label] :
       {std::pair{"--queue", kueue::kQueueLabel}, {"--priority", kueue::kPriorityClassLabel}}) {
    if (!arguments.has(flag)) continue;
    if (!kube::is_object_name(arguments.value(flag)))
      return Error{fmt::format("{}: {} is not a name", flag, in_quotes(arguments.value(flag)))};
    metadata.set({"labels", label}, arguments.value(flag));
  }
  if (arguments.has("--clusters"))
    metadata.set({"annotations", dispatcher::kClusters}, arguments.value("--clusters"));
  if (arguments.has("--name")) metadata.set("name", arguments.value("--name"));
  return metadata["name"] ? check_job_name(metadata["name"].str()) : Result<>();
}

Result<> read_sizes(const Arguments& arguments, adapter::Submission& submission) {
  for (const auto& [pod, size] : {std::pair{"head", &submission.head}, {"worker", &submission.worker}}) {
    for (const auto& [word, resource] :
         {std::pair{"cpu", "cpu"}, {"memory", "memory"}, {"gpu", adapter::kGpu}}) {
      const std::string flag = fmt::format("--{}-{}", pod, word);
      if (!arguments.has(flag)) continue;
      const std::string value = arguments.value(flag);
      const bool is_gpu = std::string_view(word) == "gpu";
      if (is_gpu ? parse_integer(value).value_or(-1) < 0 : kube::parse_quantity(value).value_or(0) <= 0)
        return Error{fmt::format("{}: expected {}, not {}", flag,
                                 is_gpu ? "a whole number" : "a quantity such as 2, 500m or 4Gi",
                                 in_quotes(value))};
      (*size)[resource] = value;
    }
  }
  if (!arguments.has("--worker-replicas")) return {};
  submission.workers = parse_integer(arguments.value("--worker-replicas"));
  if (submission.workers.value_or(-1) >= 0) return {};
  return Error{"--worker-replicas: expected a whole number, not " +
               in_quotes(arguments.value("--worker-replicas"))};
}

}  // namespace

std::vector<Flag> submit_flags() {
  return {
      {"--queue", "NAME", "The LocalQueue; by default the only one, or the one named default"},
      {"--working-dir", "DIR", "The folder to run the command in, or the URL of a zip file"},
      {"--name", "NAME", "The job's name; by default one is made up"},
      kNamespaceFlag,
      {"--filename", "FILE", "A RayJob to start from, which the other flags change", "-f"},
      {"--image", "IMAGE", "The image of Ray's pods; by default Ray's own"},
      {"--head-cpu", "N", "The CPUs of the head pod (default 2)"},
      {"--head-memory", "SIZE", "The memory of the head pod (default 4Gi)"},
      {"--head-gpu", "N", "The GPUs of the head pod"},
      {"--worker-replicas", "N", "How many worker pods; by default 1 if their size is given, or else 0"},
      {"--worker-cpu", "N", "The CPUs of each worker pod (default 2)"},
      {"--worker-memory", "SIZE", "The memory of each worker pod (default 4Gi)"},
      {"--worker-gpu", "N", "The GPUs of each worker pod"},
      {"--gpu-type", "TYPE", "The nodes' label nvidia.com/gpu.product, or any label as KEY=VALUE"},
      {.name = "--env", .value = "NAME=VALUE", .help = "An environment variable", .repeated = true},
      {.name = "--pip",
       .value = "PACKAGE",
       .help = "A pip package, or a file such as requirements.txt",
       .repeated = true},
      {"--runtime-env", "FILE", "Ray's runtime environment, as a YAML file"},
      {"--runtime-env-json", "JSON", "Ray's runtime environment, as JSON"},
      {"--priority", "CLASS", "Kueue's WorkloadPriorityClass"},
      {"--clusters", "NAME,...", "The workers that may run the job, in order of preference"},
      {.name = "--label", .value = "KEY=VALUE", .help = "A label for the job", .repeated = true},
      kNoWaitFlag,
      {"--dry-run", "", "Print the job, and create nothing"},
  };
}

Result<SubmitOptions> read_submit_flags(const Arguments& arguments) {
  for (const auto& [flag, values] : arguments.given) {
    const bool names_file =
        flag == "--working-dir" || flag == "--filename" || flag == "--runtime-env" || flag == "--kubeconfig";
    if (const auto odd = std::ranges::find_if_not(values, is_utf8); odd != values.end() && !names_file)
      return Error{in_quotes(*odd) + " is not UTF-8, so Kubernetes cannot store it"};
  }
  const auto environment = pairs_flag(arguments, "--env");
  if (!environment) return Error{environment.error()};
  SubmitOptions options{{.command = arguments.values(kCommandWords),
                         .image = arguments.value("--image"),
                         .gpu_type = arguments.value("--gpu-type"),
                         .environment = *environment}};
  if (options.submission.command.empty() && !arguments.has("--filename"))
    return Error{"put the command after --, as in: submit --working-dir . -- python train.py"};
  return read_template(arguments, options)
      .and_then([&] { return read_metadata(arguments, options.metadata); })
      .and_then([&] { return read_sizes(arguments, options.submission); })
      .and_then([&] { return read_runtime_env(arguments, options); })
      .map([&] { return options; });
}

}  // namespace rayferry::cli
