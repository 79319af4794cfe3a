#pragma once

#include <string>
#include <string_view>

namespace rayferry::cli {

// Makes a program's output safe for a terminal, however it is cut into pieces. Colours are dropped, a
// carriage return ends a line, tabs stay, and every other control character is shown as an escape.
class TerminalText {
 public:
  // Returns the lines that this piece completes.
  std::string feed(std::string_view piece);
  // Returns what is left of an unfinished line.
  std::string finish();

 private:
  std::string line_;
  bool after_return_ = false;
};

}  // namespace rayferry::cli
