#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace rayferry::adapter {

// A path into an object, such as "spec.runPolicy.managedBy". The step "*" stands for every item or member,
// and the step "type=Ready" for the items that have such a member. A dot within a step is written "\.".
class FieldPath {
 public:
  FieldPath() = default;
  FieldPath(std::string_view text);
  FieldPath(const char* text) : FieldPath(std::string_view(text)) {}
  static FieldPath of_annotation(std::string_view key);

  const std::vector<std::string>& steps() const { return steps_; }
  std::string str() const;
  // True if the path names exactly one field.
  bool is_single() const;

  // The path must name a single field, or be empty, in which case it reads as null.
  const Json& of(const Json& object) const { return steps_.empty() ? kAbsent : object.at(steps_); }
  // True if any value that the path names passes the test.
  bool any(const Json& object, const std::function<bool(const Json&)>& test) const;
  // Replaces the values that the path names, and adds none. A null value removes them.
  Json replaced(Json object, const Json& value) const;

 private:
  static inline const Json kAbsent;
  std::vector<std::string> steps_;
};

// It matches an object whose field has one of the values.
struct FieldMatcher {
  FieldPath field;
  std::vector<Json> values;

  bool matches(const Json& object) const;
};

}  // namespace rayferry::adapter
