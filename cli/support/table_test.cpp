#include "cli/support/table.h"

#include <doctest/doctest.h>

#include "cli/support/terminal_text.h"

namespace rayferry::cli {
namespace {

TEST_CASE("columns line up by characters, whatever their colour, and also with earlier rows") {
  Table table(true);
  CHECK(table.format({{"größe", "b", ""}, {{"x", Tone::kBad}, "y", "z"}}) ==
        "größe   b\n\33[31mx\33[0m       y   z\n");
  CHECK(table.format({{"a", "b"}}) == "a       b\n");
}

TEST_CASE("a cell cannot drive the terminal or start a line") {
  const std::string text = Table(false).format({{{"a\33[2J\nb", Tone::kGood}}});
  CHECK(text.find_first_of("\33\n") == text.size() - 1);
}

TEST_CASE("colour is only for a terminal that wants it") {
  CHECK(wants_colour(true, "", "xterm"));
  CHECK_FALSE(wants_colour(false, "", "xterm"));
  CHECK_FALSE(wants_colour(true, "1", "xterm"));
  CHECK_FALSE(wants_colour(true, "", "dumb"));
}

TEST_CASE("an age has one unit, and is never negative") {
  CHECK(format_age(-5s) == "0s");
  CHECK(format_age(119s) == "119s");
  CHECK(format_age(119min) == "119m");
  CHECK(format_age(47h) == "47h");
  CHECK(format_age(72h) == "3d");
}

TEST_CASE("a program's output stays text on a terminal, wherever it is cut") {
  const std::string_view output =
      "\x1b[1;36mcolour\x1b[0m\tcafé\r\n\n50%\r100%\n\x1b]0;title\x07\x1b[2J\xc2\x9b\xff\x1b[3";
  for (std::size_t cut = 0; cut <= output.size(); ++cut) {
    TerminalText text;
    std::string shown = text.feed(output.substr(0, cut));
    shown += text.feed(output.substr(cut));
    shown += text.finish();
    CHECK(shown == "colour\tcafé\n\n50%\n100%\n\\x1b]0;title\\x07\\x1b[2J\\xc2\\x9b\\xff\\x1b[3\n");
  }
}

}  // namespace
}  // namespace rayferry::cli
