#include "cli/commands/commands.h"

namespace rayferry::cli {
namespace {

int print_version(const Arguments& arguments) {
  print_result(arguments, Json::object({{"version", RAYFERRY_VERSION}}), "rayferry " RAYFERRY_VERSION "\n");
  return kFine;
}

}  // namespace

Command version_command() {
  return {"version", "Print the version", "version -o json", {kOutputFlag}, print_version};
}

}  // namespace rayferry::cli
