#include "server/settings.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/url.h"
#include "base/yaml.h"
#include "kube/meta/selector.h"
#include "kubeconfig/resolve.h"

namespace rayferry::server {
namespace {

using Setter = std::function<Result<>(const std::string& text)>;

struct Setting {
  std::string key;
  std::string value;  // This is the same as `Flag::value`.
  std::string help;
  Setter set;
};

Error expected(std::string_view what, const std::string& text) {
  return Error{fmt::format("expected {}, not {}", what, in_quotes(text))};
}

template <typename T>
Setter choice(T& target, std::vector<std::pair<std::string, T>> choices) {
  return [&target, choices = std::move(choices)](const std::string& text) -> Result<> {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      names.push_back(name);
      if (name != lower(text)) continue;
      target = value;
      return {};
    }
    return expected("one of " + join(names, ", "), text);
  };
}

Setter switch_to(bool& target, bool value) { return choice(target, {{"true", value}, {"false", !value}}); }

Setter duration(Duration& target, Duration least = 0s) {
  return [&target, least](const std::string& text) -> Result<> {
    const auto parsed = parse_duration(text);
    if (!parsed) return Error{parsed.error()};
    if (*parsed < least) return expected("at least " + format_duration(least), text);
    target = *parsed;
    return {};
  };
}

Setter count(int& target, int max) {
  return [&target, max](const std::string& text) -> Result<> {
    const auto number = parse_integer(text).value_or(0);
    if (number < 1 || number > max) return expected(fmt::format("a number from 1 to {}", max), text);
    target = static_cast<int>(number);
    return {};
  };
}

Setter word(std::string& target, bool (*is_valid)(std::string_view) = nullptr, std::string_view what = {}) {
  return [&target, is_valid, what](const std::string& text) -> Result<> {
    if (is_valid != nullptr && !is_valid(text)) return expected(what, text);
    target = text;
    return {};
  };
}

bool is_address(std::string_view text) { return text.empty() || parse_listen_address(text); }

Setter address(std::string& target) { return word(target, is_address, "HOST:PORT, such as 127.0.0.1:8080"); }

// Chooses among `known`, which holds the custom kinds by then. An empty list stands for all kinds.
Setter kinds(std::vector<adapter::Kind>& target, const std::vector<adapter::Kind>& known) {
  return [&target, &known](const std::string& text) -> Result<> {
    std::vector<std::string> names(known.size());
    std::ranges::transform(known, names.begin(), &adapter::Kind::name);
    target.clear();
    for (const std::string& name : split(text, ',')) {
      const adapter::Kind* kind = adapter::find_kind(known, name);
      if (kind == nullptr) return expected("one of " + join(names, ", "), name);
      if (adapter::find_kind(target, kind->name()) == nullptr) target.push_back(*kind);
    }
    return {};
  };
}

std::vector<Setting> table(Settings& s, const std::vector<adapter::Kind>& known) {
  using enum dispatcher::Placement;
  using enum log::Level;
  dispatcher::Options& o = s.options;
  const auto usually = [](std::string_view help, Duration value) {
    return fmt::format("{} (default {})", help, format_duration(value));
  };
  return {
      {"replace-multikueue", "", "Also serve MultiKueue's checks; Kueue's MultiKueue must be off",
       switch_to(o.replace_multikueue, true)},
      {"origin", "VALUE", "The value of the origin label on the copies that rayferry makes",
       word(o.origin, kube::is_label_value, "a label value")},
      {"kueue-namespace", "NAME",
       "Where the workers' kubeconfig Secrets are (default " + o.kueue_namespace + ")",
       word(o.kueue_namespace, kube::is_object_name, "the name of a namespace")},
      {"kinds", "KIND,...", "Serve only these job kinds, rather than all that the manager has",
       kinds(o.kinds, known)},
      {"manager-has-no-operator", "", "The manager runs no jobs itself, so its CRDs may lack managedBy",
       switch_to(o.manager_has_no_operator, true)},
      {"trusted-kubeconfig-dir", "DIR", "Workers' kubeconfig files in here may use paths and exec plugins",
       word(o.trusted_kubeconfig_dir)},
      {"placement", "HOW", "ranked, all-at-once, incremental or external (default ranked)",
       choice(o.placement, {{"ranked", kRanked},
                            {"all-at-once", kAllAtOnce},
                            {"incremental", kIncremental},
                            {"external", kExternal}})},
      {"incremental-step", "N",
       fmt::format("Workers that incremental adds in each round (default {})", o.incremental_step),
       count(o.incremental_step, 20)},
      {"incremental-round", "DURATION",
       usually("How long each round of incremental lasts", o.incremental_round),
       duration(o.incremental_round, 1ms)},
      {"max-wait", "DURATION", "Reject a job that no worker has taken after that long", duration(o.max_wait)},
      {"start-timeout", "DURATION",
       usually("Try another worker if a job's pods cannot start for that long", o.start_timeout),
       duration(o.start_timeout)},
      {"worker-lost-timeout", "DURATION",
       "Start an unreachable worker's jobs again after that long, though they may then run twice",
       [&o](const std::string& text) { return duration(o.worker_lost_timeout.emplace(), 1ms)(text); }},
      {"late-write-window", "DURATION",
       usually("How long an unanswered request may still take effect", o.late_write_window),
       duration(o.late_write_window)},
      {"keep-finished", "DURATION",
       usually("Leave a finished job's copy, and so its log, on its worker", o.keep_finished),
       duration(o.keep_finished)},
      {"gc-interval", "DURATION",
       usually("How often to look for orphaned copies; 0 for never", o.gc_interval), duration(o.gc_interval)},
      {"no-leader-elect", "", "Act without the Lease; safe only for a single process",
       switch_to(s.leader_elect, false)},
      {"listen", "HOST:PORT", "Serve /healthz, /readyz and /metrics", address(s.listen)},
      {"tls-listen", "HOST:PORT", "Serve the webhook and the log API", address(s.tls_listen)},
      {"tls-dir", "DIR", "The folder with tls.crt and tls.key for --tls-listen", word(s.tls_dir)},
      {"shutdown-delay", "DURATION", "Go on answering for that long after being told to stop",
       duration(s.shutdown_delay)},
      {"register-log-api", "NAMESPACE",
       "Register the log API for as long as the chart's Deployment in that namespace has replicas",
       word(s.log_api_namespace, kube::is_object_name, "the name of a namespace")},
      {"log-level", "LEVEL", "debug, info, warn or error (default info)",
       choice(s.log_level, {{"debug", kDebug}, {"info", kInfo}, {"warn", kWarn}, {"error", kError}})},
      {"log-format", "FORMAT", "text or json (default text)",
       choice(s.log_format, {{"text", log::Format::kText}, {"json", log::Format::kJson}})},
  };
}

// A row takes the place of a built-in kind of the same name.
Result<> add_custom_kinds(const Json& rows, std::vector<adapter::Kind>& known) {
  if (rows && !rows.is_array()) return Error{"custom-kinds: expected a list"};
  std::vector<std::string> names;
  for (const Json& row : rows.items()) {
    const std::string place = fmt::format("custom-kinds[{}]: ", names.size());
    const auto kind = adapter::parse_kind(row);
    if (!kind) return Error{place + kind.error()};
    if (std::ranges::count(names, kind->name()) > 0) return Error{place + kind->name() + " is listed twice"};
    names.push_back(kind->name());
    std::erase_if(known, [&](const adapter::Kind& other) { return other.name() == kind->name(); });
    known.push_back(*kind);
  }
  return {};
}

// Refuses a key that is not among the known ones. `advice` is given if no known key is spelt almost the same.
Result<> check_keys(const Json& mapping, const std::vector<std::string>& known, const std::string& advice) {
  const auto letters = [](std::string text) {
    std::erase_if(text, [](char c) { return c == '-' || c == '_'; });
    return lower(text);
  };
  for (const auto& [key, value] : mapping.members()) {
    if (std::ranges::count(known, key) > 0) continue;
    const auto near = std::ranges::find(known, letters(key), letters);
    return Error{fmt::format("unknown key {}; {}", in_quotes(key),
                             near == known.end() ? advice : "did you mean " + *near + "?")};
  }
  return {};
}

// The keys are those of Kueue's own setting, so that an admin can paste it.
Result<> check_access_providers(const Json& rows) {
  if (rows && !rows.is_array()) return Error{"access-providers: expected a list"};
  const std::vector<std::string> exec_keys{
      "apiVersion", "command", "args", "env", "installHint", "interactiveMode", "provideClusterInfo"};
  for (std::size_t index = 0; const Json& row : rows.items()) {
    const std::string place = fmt::format("access-providers[{}]", index++);
    const auto keys =
        check_keys(row, {"name", "execConfig"}, "an entry has a name and an execConfig").and_then([&] {
          return check_keys(row["execConfig"], exec_keys, "an execConfig has " + join(exec_keys, ", "));
        });
    if (!keys) return Error{place + ": " + keys.error()};
    const kubeconfig::Section entry{.fields = row, .source = place};
    const std::string name = entry.text("name");
    if (name.empty()) entry.fail("name", "is not set");
    if (&rows.find("name", name) != &row) entry.fail("name", in_quotes(name) + " is listed twice");
    if (auto checked = kubeconfig::check_plugin(entry.section("execConfig")); !checked) return checked;
  }
  return {};
}

// Returns the value as it would stand on the command line.
Result<std::string> as_text(const Setting& setting, const Json& value) {
  if (value.is_array() && setting.key == "kinds") {
    std::vector<std::string> names;
    for (const Json& item : value.items()) names.push_back(item.is_string() ? item.str() : item.dump());
    return join(names, ",");
  }
  if (value.is_array() || value.is_object()) return Error{"expected a single value"};
  return value.is_string() ? std::string(trim(value.str())) : value.dump();
}

Result<> apply_file(const std::string& text, const std::vector<Setting>& settings,
                    std::vector<adapter::Kind>& known, Json& access_providers) {
  const auto document = parse_yaml(text);
  if (!document) return Error{document.error()};
  if (*document && !document->is_object()) return Error{"expected lines such as \"placement: ranked\""};
  std::vector<std::string> keys{"custom-kinds", "access-providers"};
  for (const Setting& setting : settings) keys.push_back(setting.key);
  if (auto checked = check_keys(*document, keys, "see 'rayferry run --help'"); !checked) return checked;
  if (auto added = add_custom_kinds((*document)["custom-kinds"], known); !added) return added;
  access_providers = (*document)["access-providers"];
  if (auto checked = check_access_providers(access_providers); !checked) return checked;
  for (const Setting& setting : settings) {
    const Json& value = (*document)[setting.key];
    if (!value) continue;
    if (const auto set = as_text(setting, value).and_then(setting.set); !set)
      return Error{setting.key + ": " + set.error()};
  }
  return {};
}

}  // namespace

std::vector<Flag> settings_flags() {
  std::vector<Flag> flags{
      {"--config", "FILE", "A YAML file with the options below as keys; flags win over it"}};
  Settings defaults;
  for (const Setting& setting : table(defaults, adapter::built_in_kinds())) {
    flags.push_back({"--" + setting.key, setting.value, setting.help});
  }
  return flags;
}

Flag settings_flag(std::string_view name) {
  const std::vector<Flag> flags = settings_flags();
  return *std::ranges::find(flags, name, &Flag::name);
}

Result<Settings> read_settings(const Arguments& arguments, const FileReader& read) {
  Settings result;
  result.options.kinds.clear();
  std::vector<adapter::Kind> known = adapter::built_in_kinds();
  const std::vector<Setting> settings = table(result, known);

  if (arguments.has("--config")) {
    const std::string file = arguments.value("--config");
    const auto text = read(file);
    if (!text) return Error{text.error()};
    if (const auto applied = apply_file(*text, settings, known, result.options.access_providers); !applied)
      return Error{file + ": " + applied.error()};
  }
  for (const Setting& setting : settings) {
    const std::string flag = "--" + setting.key;
    if (!arguments.has(flag)) continue;
    const std::string text =
        setting.key == "kinds" ? join(arguments.values(flag), ",") : arguments.value(flag);
    if (const auto set = setting.set(text); !set) return Error{flag + ": " + set.error()};
  }

  if (result.options.kinds.empty()) result.options.kinds = known;
  if (!result.tls_listen.empty() && result.tls_dir.empty()) return Error{"--tls-listen needs --tls-dir"};
  if (!result.log_api_namespace.empty() && result.tls_listen.empty())
    return Error{"--register-log-api needs --tls-listen"};
  return result;
}

}  // namespace rayferry::server
