#include <iostream>

#include "cli/commands/commands.h"
#include "cli/support/session.h"
#include "kube/meta/selector.h"

namespace rayferry::cli {
namespace {

// Each script asks this command what may stand at the cursor, and offers files if nothing does.
const std::map<std::string, std::string> kScripts{{"bash", R"script(_rayferry() {
  mapfile -t COMPREPLY < <(rayferry completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _rayferry rayferry
)script"},
                                                  {"zsh", R"script(_rayferry() {
  local -a found=(${(f)"$(rayferry completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
compdef _rayferry rayferry
)script"}};

// Returns the RayJobs, or the jobs of the kind that has been typed.
std::vector<std::string> job_candidates(const Arguments& so_far, const std::string& typed) {
  const auto session = Session::open(so_far);
  const std::string kind_name = split_job(typed).first;
  const adapter::Kind* kind = adapter::find_kind(adapter::built_in_kinds(), kind_name);
  if (!session || kind == nullptr) return {};
  kube::Request list = kube::get_selected(kind->resource, {.ns = (*session)->ns(), .metadata_only = true});
  list.timeout = 3s;
  const kube::Reply reply = (*session)->call(list);
  std::vector<std::string> names;
  // A shell would run what it is handed here, so only valid names are.
  for (const Json& job : reply.body["items"].items()) {
    if (kube::is_object_name(kube::name(job)))
      names.push_back((contains(typed, "/") ? kind_name + "/" : "") + kube::name(job));
  }
  return names;
}

std::vector<std::string> candidates(std::vector<std::string> words, const std::string& typed) {
  const std::vector<Command> commands = all_commands();
  const Command* command = take_command(commands, words);
  std::vector<std::string> found;
  if (command == nullptr) {
    for (const Command& each : commands) found.push_back(each.name);
    return found;
  }
  if (std::ranges::count(words, kCommandWords) > 0) return {};
  // Bash makes a word of the equals sign.
  std::erase(words, "=");
  Arguments so_far;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const auto flag = command->find_flag(words[at]);
    if (!flag || flag->value.empty()) continue;
    const bool has_value = contains(words[at], "=");
    if (!has_value && at + 1 == words.size()) return flag->choices;
    so_far.given[flag->name].push_back(has_value ? std::string(cut(words[at], "=").second) : words[++at]);
  }
  for (const Flag& flag : command->all_flags()) {
    if (flag.name.starts_with('-') && typed.starts_with('-')) found.push_back(flag.name);
    if (flag.name.starts_with('-') || typed.starts_with('-')) continue;
    return flag.name == kJobFlag.name ? job_candidates(so_far, typed) : flag.choices;
  }
  return found;
}

int complete(const Arguments& arguments) {
  std::vector<std::string> words = arguments.values(kCommandWords);
  if (words.empty()) {
    std::cout << kScripts.at(arguments.value("SHELL"));
    return kFine;
  }
  const std::string typed = words.back();
  words.pop_back();
  for (const std::string& each : candidates(words, typed)) {
    if (each.starts_with(typed)) std::cout << each << '\n';
  }
  return kFine;
}

}  // namespace

Command completion_command() {
  return {"completion",
          "Print the script that completes commands, flags and jobs in a shell",
          "completion bash >> ~/.bashrc",
          {{.name = "SHELL", .help = "bash or zsh", .choices = {"bash", "zsh"}, .required = true}},
          complete,
          true};
}

}  // namespace rayferry::cli
