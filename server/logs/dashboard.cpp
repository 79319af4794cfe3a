#include "server/logs/dashboard.h"

#include "base/json.h"

namespace rayferry::cli {
namespace {

std::optional<std::string> logs_in(std::string_view answer) {
  const auto parsed = Json::parse(answer);
  if (!parsed || !(*parsed)["logs"].is_string()) return std::nullopt;
  return (*parsed)["logs"].str();
}

}  // namespace

std::optional<std::string> DashboardAnswer::feed(std::string_view piece) {
  constexpr std::size_t kBatchBytes = 64 << 10;
  // More than the longest escape and the end of the answer.
  constexpr std::size_t kMostHeldBack = 24;
  pending_ += piece;
  if (pending_.size() < kBatchBytes) return "";
  // The parser refuses a string that is closed in the middle of an escape, so the cut is found by trying.
  for (std::size_t end = pending_.size() - 1; end >= pending_.size() - kMostHeldBack; --end) {
    const bool within_character = (static_cast<unsigned char>(pending_[end]) & 0xC0U) == 0x80;
    auto text = within_character ? std::nullopt : logs_in(pending_.substr(0, end) + R"("})");
    if (!text) continue;
    pending_.replace(0, end, R"({"logs":")");
    return text;
  }
  return std::nullopt;
}

std::optional<std::string> DashboardAnswer::finish() const { return logs_in(pending_); }

}  // namespace rayferry::cli
