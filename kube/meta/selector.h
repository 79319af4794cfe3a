#pragma once

#include "base/json.h"

namespace rayferry::kube {

// A Selector is a label selector in kubectl's syntax, such as "a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1". An
// empty one matches everything.
class Selector {
 public:
  static Result<Selector> parse(std::string_view text);
  bool matches(const Json& labels) const;

 private:
  enum class Operator { kIn, kNotIn, kExists, kAbsent, kGreater, kLess };
  struct Requirement {
    std::string key;
    Operator op;
    std::vector<std::string> values;
    bool met_by(const Json& label) const;
  };
  class Parser;

  std::vector<Requirement> requirements_;
};

bool is_label_value(std::string_view text);
// A name has at most 253 lower-case letters, digits, "-" and ".", and is alphanumeric at both ends.
bool is_object_name(std::string_view text);

}  // namespace rayferry::kube
