#include "cli/support/table.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "kubeconfig/load.h"

namespace rayferry::cli {
namespace {

constexpr std::size_t kGap = 3;

std::string painted(const std::string& text, Tone tone) {
  constexpr std::array kEscapes{"", "\33[32m", "\33[33m", "\33[31m"};
  return tone == Tone::kPlain ? text : kEscapes.at(static_cast<std::size_t>(tone)) + text + "\33[0m";
}

}  // namespace

std::string Table::format(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    widths_.resize(std::max(widths_.size(), row.size()));
    // A row's last cell may run on under the columns of longer rows.
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      widths_[i] = std::max(widths_[i], count_characters(printable(row[i].text)));
    }
  }
  std::string out;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string text = printable(row[i].text);
      out += colour_ ? painted(text, row[i].tone) : text;
      if (i + 1 < row.size()) out.append(widths_[i] - count_characters(text) + kGap, ' ');
    }
    while (out.ends_with(' ')) out.pop_back();
    out += '\n';
  }
  return out;
}

bool wants_colour(bool is_terminal, std::string_view no_color, std::string_view term) {
  return is_terminal && no_color.empty() && term != "dumb";
}

bool wants_colour() {
  const auto getenv = kubeconfig::this_host().getenv;
  return wants_colour(isatty(STDOUT_FILENO) == 1, getenv("NO_COLOR"), getenv("TERM"));
}

std::string format_age(Duration age) {
  age = std::max(age, Duration::zero());
  if (age < 2min) return std::to_string(age / 1s) + "s";
  if (age < 2h) return std::to_string(age / 1min) + "m";
  if (age < 48h) return std::to_string(age / 1h) + "h";
  return std::to_string(age / 24h) + "d";
}

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace rayferry::cli
