#include "cli/support/terminal_text.h"

#include "base/text.h"

namespace rayferry::cli {
namespace {

constexpr std::size_t kMaxLineBytes = 1 << 20;

// Returns the length of the colour code at the start of `text`, or 0 if there is none.
std::size_t colour_size(std::string_view text) {
  const std::size_t end = text.starts_with("\x1b[") ? text.find_first_not_of("0123456789;", 2) : text.npos;
  return end != text.npos && text[end] == 'm' ? end + 1 : 0;
}

std::string harmless(std::string_view line) {
  std::string shown;
  while (!line.empty()) {
    std::size_t size = colour_size(line);
    if (line.starts_with('\t')) {
      size = 1;
      shown += '\t';
    } else if (size == 0) {
      size = std::min(line.find_first_of("\t\x1b", 1), line.size());
      shown += printable(line.substr(0, size));
    }
    line.remove_prefix(size);
  }
  return shown + '\n';
}

}  // namespace

std::string TerminalText::feed(std::string_view piece) {
  std::string shown;
  for (const char byte : piece) {
    if (std::exchange(after_return_, byte == '\r') && byte == '\n') continue;
    const bool ends_line = byte == '\n' || byte == '\r';
    if (!ends_line) line_ += byte;
    if (ends_line || line_.size() == kMaxLineBytes) shown += harmless(std::exchange(line_, {}));
  }
  return shown;
}

std::string TerminalText::finish() { return line_.empty() ? "" : harmless(std::exchange(line_, {})); }

}  // namespace rayferry::cli
