// This is the only file that includes CLI11, which is slow to compile.
#include "cli/support/parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"

namespace rayferry::cli {
namespace {

bool is_positional(const Flag& flag) { return !flag.name.starts_with('-'); }
bool is_switch(const Flag& flag) { return !is_positional(flag) && flag.value.empty(); }

void declare(CLI::App& app, const Flag& flag) {
  const std::string names = flag.alias.empty() ? flag.name : flag.alias + "," + flag.name;
  CLI::Option* option =
      is_switch(flag) ? app.add_flag(names) : app.add_option(names, CLI::callback_t())->type_name(flag.value);
  option->description(flag.help)->required(flag.required);
  // As in kubectl, a flag may be given again, and the last wins.
  if (!is_positional(flag) || flag.repeated) option->take_all();
  if (is_positional(flag) && flag.repeated) option->expected(1, -1)->allow_extra_args();
}

Result<Arguments> collect(const CLI::App& app, const Command& command) {
  Arguments arguments;
  for (const Flag& flag : command.all_flags()) {
    const auto choices = is_switch(flag) ? std::vector<std::string>{"true", "false"} : flag.choices;
    for (std::string value : app.get_option(flag.name)->results()) {
      if (!flag.alias.empty() && value.starts_with('=')) value.erase(0, 1);  // This accepts -o=json.
      if (!choices.empty() && std::ranges::count(choices, value) == 0) {
        return Error{flag.name + ": " + in_quotes(value) + " is not one of " + join(choices, ", ")};
      }
      arguments.given[flag.name].push_back(std::move(value));
    }
  }
  return arguments;
}

}  // namespace

int parse_and_run(const std::vector<Command>& commands, int argc, const char* const* argv) {
  const bool is_plugin = argc > 0 && std::string_view(argv[0]).ends_with("kubectl-rayferry");
  const std::string program = is_plugin ? "kubectl rayferry" : "rayferry";
  const auto example = [&](const std::string& text) { return "Example:\n  " + program + " " + text; };

  CLI::App app("Dispatches Kueue's jobs from a manager cluster to worker clusters.", program);
  app.get_formatter()->column_width(36);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.require_subcommand(0, 1);
  app.add_flag("--version")->description("Print the version");
  app.footer(example("submit --help"));
  for (const Command& command : commands) {
    CLI::App* sub = app.add_subcommand(command.name, command.summary)->group("Commands");
    sub->footer(example(command.example));
    for (const Flag& flag : command.all_flags()) declare(*sub, flag);
  }

  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "--version") words.front() = "version";
  const Command* command = take_command(commands, words);
  if (command == nullptr) {
    const std::string first = words.empty() ? "" : words.front();
    if (first == "--help" || first == "-h" || first == "help") return app.exit(CLI::CallForHelp());
    const std::string error =
        first.empty() || first.starts_with('-') ? "name a command" : in_quotes(first) + " is not a command";
    return wrong_usage(error + "; see '" + program + " --help'");
  }

  const auto dashes = command->takes_command ? std::ranges::find(words, kCommandWords) : words.end();
  // CLI11 takes the words from the back.
  std::vector<std::string> own(std::make_reverse_iterator(dashes), words.rend());
  own.push_back(command->name);
  try {
    app.parse(own);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const bool lacks_dashes = command->takes_command && dashes == words.end() &&
                              dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    return wrong_usage(error.what() + std::string(lacks_dashes ? "; put -- before the command to run" : "") +
                       "; see '" + program + " " + command->name + " --help'");
  }
  Result<Arguments> arguments = collect(*app.get_subcommand(command->name), *command);
  if (!arguments) return wrong_usage(arguments.error());
  if (dashes != words.end()) arguments->given[kCommandWords].assign(dashes + 1, words.end());
  return command->run(*arguments);
}

}  // namespace rayferry::cli
