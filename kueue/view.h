#pragma once

#include <utility>

#include "base/json.h"

namespace rayferry::kueue {

inline std::vector<std::string> strings_in(const Json& list) {
  std::vector<std::string> strings;
  for (const Json& item : list.items()) strings.push_back(item.str());
  return strings;
}

// A view is one of Kueue's objects, whose fields can be read only through named functions. It keeps the
// fields that it does not know, so writing it back loses nothing. A null view stands for an absent object.
class View : public Json {
 public:
  View() = default;
  explicit View(Json object) : Json(std::move(object)) {}

 protected:
  using Json::operator[];
  const Json& spec() const { return (*this)["spec"]; }
  const Json& status() const { return (*this)["status"]; }
};

}  // namespace rayferry::kueue
