#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace rayferry::adapter {

// A path into an object, such as "spec.runPolicy.managedBy". A step "*" stands for every item or member,
// "type=Ready" for the items that have that member, and "\." for a dot within a step.
class Field {
 public:
  Field() = default;
  Field(std::string_view text);
  Field(const char* text) : Field(std::string_view(text)) {}

  const std::vector<std::string>& steps() const { return steps_; }
  std::string str() const;
  // Names exactly one place.
  bool plain() const;

  // For a plain field.
  const Json& of(const Json& object) const { return object.at(steps_); }
  // Whether any value that it names passes the test.
  bool any(const Json& object, const std::function<bool(const Json&)>& test) const;
  // Replaces the values that it names and adds none. Null removes them.
  Json replaced(Json object, const Json& value) const;

 private:
  std::vector<std::string> steps_;
};

}  // namespace rayferry::adapter
