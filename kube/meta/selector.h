#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/result.h"

namespace rayferry::kube {

// A label selector as kubectl takes it: "a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1". Empty matches all.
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
// Lower-case letters, digits, "-" and ".", alphanumeric at both ends, 253 at most.
bool is_object_name(std::string_view text);

}  // namespace rayferry::kube
