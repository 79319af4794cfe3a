#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/result.h"

namespace rayferry {

// Every non-empty document of a YAML or JSON text as people save it: with a BOM, CRLF, comments, anchors or
// merge keys. An error gives the line, and never quotes a value.
Result<std::vector<Json>> parse_yaml_documents(std::string_view text);
// For a text of one document; null if there is none.
Result<Json> parse_yaml(std::string_view text);
// Reads back the same, except that Unicode's noncharacters, such as U+FFFF, become U+FFFD.
std::string to_yaml(const Json& value);

}  // namespace rayferry
