#include <fmt/core.h>

#include "e2e/benchmark/figures.h"
#include "e2e/benchmark/parts.h"

namespace rayferry::benchmark {
namespace {

constexpr int kColumns = 2;
constexpr int kMargin = 20;
constexpr int kPanelWidth = 420;
constexpr int kPanelHeight = 116;
constexpr int kLabelWidth = 140;
constexpr int kLongestBar = 210;
constexpr int kRowHeight = 24;

// Draws three bars on a scale of their own, which starts at zero.
std::string panel(const Comparison& line) {
  struct Bar {
    const char* label;
    double value;
    const char* colour;
  };
  const double longest = std::max({line.rayferry.median, line.unlimited.median, line.stock.median});
  std::string svg =
      fmt::format(R"(<text y="14"><tspan font-weight="bold">{}</tspan>, {}</text>)", line.name, line.unit);
  int y = 0;
  for (const Bar& bar : {Bar{"rayferry", line.rayferry.median, "#0969da"},
                         Bar{"MultiKueue, no limit", line.unlimited.median, "#6e7781"},
                         Bar{"MultiKueue, stock", line.stock.median, "#afb8c1"}}) {
    y += kRowHeight;
    const double width = std::max(kLongestBar * bar.value / longest, 1.0);
    svg += fmt::format(R"(
<text y="{0}">{1}</text><rect x="{2}" y="{3}" width="{4:.1f}" height="16" fill="{5}"/><text x="{6:.1f}" y="{0}">{7}</text>)",
                       y + 15, bar.label, kLabelWidth, y + 2, width, bar.colour, kLabelWidth + width + 6,
                       rounded(bar.value));
  }
  return svg;
}

}  // namespace

std::string chart(const std::vector<Json>& results) {
  const auto lines = comparisons(results);
  if (lines.empty()) throw std::runtime_error("the chart needs a side-by-side result");
  const int rows = (static_cast<int>(lines.size()) + kColumns - 1) / kColumns;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>rayferry and MultiKueue, side by side</title>
<rect width="100%" height="100%" fill="white"/>
)",
      kMargin + kColumns * kPanelWidth, kMargin + rows * kPanelHeight);
  for (int i = 0; const Comparison& line : lines) {
    svg += fmt::format("<g transform=\"translate({} {})\">\n{}\n</g>\n", kMargin + i % kColumns * kPanelWidth,
                       kMargin + i / kColumns * kPanelHeight, panel(line));
    ++i;
  }
  return svg + "</svg>\n";
}

}  // namespace rayferry::benchmark
