#pragma once

#include <vector>

#include "base/chrono.h"

// All text for the terminal passes through `printable`, since users and workers write much of it.
namespace rayferry::cli {

// This stands for the manager in a column of workers. No worker can have this name.
inline constexpr const char* kManagerName = "(manager)";

enum class Tone { kPlain, kGood, kWarning, kBad };

struct Cell {
  Cell(std::string text, Tone tone = Tone::kPlain) : text(std::move(text)), tone(tone) {}
  Cell(const char* text, Tone tone = Tone::kPlain) : text(text), tone(tone) {}
  std::string text;
  Tone tone;
};
using Row = std::vector<Cell>;

// Aligns columns. They only ever widen, so rows that come later line up with earlier ones.
class Table {
 public:
  explicit Table(bool colour) : colour_(colour) {}
  std::string format(const std::vector<Row>& rows);

 private:
  bool colour_;
  std::vector<std::size_t> widths_;
};

bool wants_colour(bool is_terminal, std::string_view no_color, std::string_view term);
// This one decides for standard output.
bool wants_colour();

// Uses a single unit, as kubectl's AGE column does: "45s", "12m", "3h" or "9d".
std::string format_age(Duration age);
inline std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }
// Returns a text such as "1 job" or "2 jobs".
std::string counted(std::size_t count, const std::string& noun);

}  // namespace rayferry::cli
