#pragma once

namespace rayferry {

// The parser remembers what it has parsed lately, so as not to parse it twice. This frees that memory, for
// the calling thread.
void forget_parsed_json();

}  // namespace rayferry
