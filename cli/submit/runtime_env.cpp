#include "cli/submit/runtime_env.h"

#include "base/file.h"
#include "base/yaml.h"

namespace rayferry::cli {
namespace {

bool is_url(std::string_view place) { return contains(place, "://"); }

// True for a line of requirements, such as "-r base.txt", that names a file beside the user's own.
bool names_local_file(std::string_view line) {
  const auto is_local = [](std::string_view place) {
    place.remove_prefix(std::min(place.find_first_not_of("= \t\"'"), place.size()));
    return !is_url(place) && !place.starts_with('/') && !place.starts_with('$');
  };
  for (const std::string_view option :
       {"--requirement", "--constraint", "--editable", "--find-links", "-r", "-c", "-e", "-f"}) {
    if (line.starts_with(option)) return is_local(line.substr(option.size()));
  }
  return (line.starts_with('.') || line.ends_with(".whl")) && !contains(line, "@") && is_local(line);
}

// Returns the lines that the installer's list or file has, followed by those that the flags add.
Result<std::vector<std::string>> requirements(const Json& list, const std::vector<std::string>& flags) {
  std::vector<Result<std::string>> texts;
  if (list.is_string()) texts.push_back(read_text_file(list.str()));
  for (const Json& item : list.items()) texts.emplace_back(item.str());
  for (const std::string& flag : flags) {
    const bool is_file = lower(flag).ends_with(".txt") && !is_url(flag) && !flag.starts_with('-');
    texts.push_back(is_file ? read_text_file(flag) : flag);
  }
  std::vector<std::string> lines;
  for (const Result<std::string>& text : texts) {
    if (!text) return Error{text.error()};
    for (const std::string& line : split(*text, '\n')) {
      if (line.starts_with('#')) continue;
      if (names_local_file(line))
        return Error{in_quotes(line) + " names a local file; give its path in the pod, below /rayferry/code"};
      lines.push_back(line);
    }
  }
  return lines;
}

// Ray's submitter runs in a pod, where a file of this machine does not exist.
Result<> inline_files(const Arguments& arguments, Json& runtime_env) {
  for (const std::string installer : {"pip", "uv"}) {
    const std::vector<std::string> given =
        installer == "pip" ? arguments.values("--pip") : std::vector<std::string>();
    if (!runtime_env[installer] && given.empty()) continue;
    Json& field = runtime_env.edit(installer);
    Json& list = field.is_object() ? field.edit("packages") : field;
    const auto lines = requirements(list, given);
    if (!lines) return Error{lines.error()};
    list = Json::array();
    for (const std::string& line : *lines) list.push(line);
  }
  const std::string conda = runtime_env["conda"].str();
  if (!conda.ends_with(".yml") && !conda.ends_with(".yaml")) return {};
  return mapping_in(read_file(conda), conda).map([&](const Json& file) { runtime_env.set("conda", file); });
}

// A field of the wrong type would otherwise read as empty, so that a job would run without it.
Result<> check_types(const Json& env) {
  const auto is_list_or_unset = [](const Json& list) {
    return !list || (list.is_array() && std::ranges::all_of(list.items(), &Json::is_string));
  };
  for (const std::string field : {"excludes", "py_modules"}) {
    if (!is_list_or_unset(env[field])) return Error{field + ": expected a list of texts"};
  }
  for (const std::string field : {"pip", "uv"}) {
    const Json& list = env[field].is_object() ? env[field]["packages"] : env[field];
    if (!list.is_string() && !is_list_or_unset(list))
      return Error{field + ": expected a file or a list of packages"};
  }
  if (env["working_dir"] && !env["working_dir"].is_string())
    return Error{"working_dir: expected a folder or a URL"};
  const auto is_text = [](const Json::Member& variable) { return variable.value.is_string(); };
  if (env["env_vars"] &&
      (!env["env_vars"].is_object() || !std::ranges::all_of(env["env_vars"].members(), is_text)))
    return Error{"env_vars: expected names with text as their values, so put numbers in quotes"};
  return {};
}

Result<Json> runtime_env_json(const Arguments& arguments) {
  if (arguments.value("--runtime-env-json").empty()) return Json();
  auto value = Json::parse(arguments.value("--runtime-env-json"));
  if (value && value->is_object()) return value;
  return Error{"--runtime-env-json: " + (value ? "expected keys with values" : value.error())};
}

}  // namespace

Result<Json> mapping_in(const Result<std::string>& text, const std::string& source) {
  if (!text) return Error{text.error()};
  auto value = parse_yaml(*text);
  if (!value) return Error{source + ": " + value.error()};
  return !*value || value->is_object() ? value : Error{source + ": expected keys with values"};
}

Result<> read_runtime_env(const Arguments& arguments, SubmitOptions& options) {
  const std::string file = arguments.value("--runtime-env");
  Json& env = options.submission.runtime_env;
  for (const Result<Json>& layer :
       {mapping_in(options.submission.job_template["spec"]["runtimeEnvYAML"].str(), "runtimeEnvYAML"),
        mapping_in(file.empty() ? "" : read_file(file), file), runtime_env_json(arguments)}) {
    if (auto checked = layer.and_then(check_types); !checked) return checked;
    if (*layer) env = merge_patched(env, *layer);
  }
  if (auto added = inline_files(arguments, env); !added) return added;
  for (const Json& module : env["py_modules"].items()) {
    if (!is_url(module.str()))
      return Error{"py_modules: " + in_quotes(module.str()) +
                   " is not a URL; put a local module into the working directory"};
  }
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

}  // namespace rayferry::cli
