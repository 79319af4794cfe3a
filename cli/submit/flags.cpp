#include "cli/submit/flags.h"

#include <fmt/core.h>

#include <set>

#include "adapter/ray/resources.h"
#include "base/file.h"
#include "base/yaml.h"
#include "cli/job/outcome.h"
#include "cli/submit/fresh_job.h"
#include "kube/meta/quantity.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

bool is_url(const std::string& place) { return contains(place, "://"); }

Result<Json> mapping_in(const Result<std::string>& text, const std::string& source) {
  if (!text) return Error{text.error()};
  auto value = parse_yaml(*text);
  if (!value) return Error{source + ": " + value.error()};
  return !*value || value->is_object() ? value : Error{source + ": expected keys with values"};
}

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

// As for pip, either character ends a line.
std::vector<std::string> lines_of(std::string_view file) {
  std::string text(without_byte_order_mark(file));
  std::ranges::replace(text, '\r', '\n');
  return split(text, '\n');
}

// True for a line of requirements, such as "-r base.txt", that names a file beside the user's own.
bool names_local_file(const std::string& line) {
  const std::vector<std::string> words = split(line, ' ');
  const std::set<std::string> options{"-r", "--requirement", "-c", "--constraint", "-e", "--editable"};
  return words.size() > 1 && options.contains(words[0]) && !is_url(words[1]) && !words[1].starts_with('/') &&
         !words[1].starts_with('$');
}

Result<> add_packages(Json& list, const std::vector<std::string>& given) {
  for (const std::string& each : given) {
    const Result<std::string> lines =
        lower(each).ends_with(".txt") && !is_url(each) && !each.starts_with('-') ? read_file(each) : each;
    if (!lines) return Error{lines.error()};
    for (const std::string& line : lines_of(*lines)) {
      if (names_local_file(line))
        return Error{in_quotes(line) + " names a local file; give its path in the pod, below /rayferry/code"};
      if (!line.starts_with('#')) list.push(line);
    }
  }
  return {};
}

// Ray's submitter runs in a pod, where a file of this machine does not exist.
Result<> inline_files(const Arguments& arguments, Json& runtime_env) {
  for (const std::string installer : {"pip", "uv"}) {
    std::vector<std::string> given =
        installer == "pip" ? arguments.values("--pip") : std::vector<std::string>();
    if (!runtime_env[installer] && given.empty()) continue;
    Json& field = runtime_env.edit(installer);
    Json& list = field.is_object() ? field.edit("packages") : field;
    if (list.is_string()) given.insert(given.begin(), std::exchange(list, Json::array()).str());
    if (!list) list = Json::array();
    if (auto added = add_packages(list, given); !added) return added;
  }
  const std::string conda = runtime_env["conda"].str();
  if (!conda.ends_with(".yml") && !conda.ends_with(".yaml")) return {};
  return mapping_in(read_file(conda), conda).map([&](const Json& file) { runtime_env.set("conda", file); });
}

Result<> read_runtime_env(const Arguments& arguments, SubmitOptions& options) {
  const std::string file = arguments.value("--runtime-env");
  Json& env = options.submission.runtime_env;
  for (const Result<Json>& layer :
       {mapping_in(options.submission.job_template["spec"]["runtimeEnvYAML"].str(), "runtimeEnvYAML"),
        mapping_in(file.empty() ? "" : read_file(file), file),
        mapping_in(arguments.value("--runtime-env-json"), "--runtime-env-json")}) {
    if (!layer) return Error{layer.error()};
    if (*layer) env = merge_patched(env, *layer);
  }
  if (auto added = inline_files(arguments, env); !added) return added;
  for (const Json& module : env["py_modules"].items()) {
    if (!is_url(module.str()))
      return Error{"py_modules: " + in_quotes(module.str()) +
                   " is not a URL; put a local module into the working directory"};
  }
  const auto is_text = [](const Json::Member& variable) { return variable.value.is_string(); };
  if (env["env_vars"] &&
      (!env["env_vars"].is_object() || !std::ranges::all_of(env["env_vars"].members(), is_text)))
    return Error{"env_vars: expected names with text as their values, so put numbers in quotes"};
  // A variable of the runtime environment would hide that of the pod.
  for (const auto& [name, value] : options.submission.environment) env.erase({"env_vars", name});

  const std::string place =
      arguments.has("--working-dir") ? arguments.value("--working-dir") : env["working_dir"].str();
  if (arguments.has("--working-dir") && place.empty())
    return Error{"--working-dir: expected a folder or a URL"};
  if (is_url(place)) env.set("working_dir", place);
  if (is_url(place) || place.empty()) return {};
  options.folder = place;
  options.rules = {kueue::strings_in(env["excludes"]),
                   kubeconfig::this_host().getenv("RAY_RUNTIME_ENV_IGNORE_GITIGNORE") != "1"};
  // An empty value counts, as it does for Ray.
  if (const char* names = std::getenv("RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES"))
    options.rules.default_excludes = names;
  env.erase("working_dir").erase("excludes");
  return {};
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
