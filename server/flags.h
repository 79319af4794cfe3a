#pragma once

#include <map>
#include <string>
#include <vector>

// The model of a command line, which the settings of the daemon share with the commands.
namespace rayferry::server {

struct Flag {
  std::string name;   // A name without dashes, such as "JOB", is a positional argument.
  std::string value;  // The help calls the value this, such as "FILE". It is empty for a switch.
  std::string help;
  std::string alias;                 // This is the short form, such as "-n".
  std::vector<std::string> choices;  // If there are none, any value is accepted.
  bool required = false;
  bool repeated = false;
};

// Arguments holds the values of each flag that was given. A switch holds "true" or "false".
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;

  bool has(const std::string& name) const { return given.contains(name); }
  bool on(const std::string& name) const { return value(name) == "true"; }
  // The result is empty if the flag was not given.
  std::string value(const std::string& name) const { return has(name) ? given.at(name).back() : ""; }
  std::vector<std::string> values(const std::string& name) const {
    return has(name) ? given.at(name) : std::vector<std::string>();
  }
};

}  // namespace rayferry::server
