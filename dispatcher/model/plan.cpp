#include "dispatcher/model/plan.h"

#include <array>

namespace rayferry::dispatcher {

std::string_view action_name(Action action) {
  static constexpr std::array<std::string_view, 20> kNames{
      "verify", "search", "nominate", "offer", "withdraw", "provide", "record", "admit",  "start", "mirror",
      "update", "end",    "retry",    "hold",  "stop",     "remove",  "close",  "reject", "note",  "report"};
  return kNames.at(static_cast<std::size_t>(action));
}

}  // namespace rayferry::dispatcher
