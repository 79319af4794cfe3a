#pragma once

#include "base/json.h"

namespace rayferry {

// Returns every non-empty document of a YAML or JSON text. The text may be UTF-8, or UTF-16 with a byte-order
// mark, and may use any line ends, anchors and merge keys. An error gives the line, and never quotes a value.
Result<std::vector<Json>> parse_yaml_documents(std::string_view text);
// Reads a text of at most one document, and returns null if it has none.
Result<Json> parse_yaml(std::string_view text);
// The result reads back as the same value, except that Unicode's noncharacters, such as U+FFFF, become
// U+FFFD.
std::string to_yaml(const Json& value);

}  // namespace rayferry
