#include "cli/job/log_resume.h"

#include <algorithm>
#include <utility>

namespace rayferry::cli {

std::string LogResume::feed(std::string_view piece) {
  constexpr std::size_t kMaxStampBytes = 40;
  std::string fresh;
  const auto pass = [&](std::string_view text) {
    if (place_ == kOldLine) return;
    const std::size_t skipped = std::min(to_skip_, text.size());
    to_skip_ -= skipped;
    passed_ += text.size() - skipped;
    fresh += text.substr(skipped);
  };
  while (!piece.empty()) {
    if (place_ != kStamp) {
      const std::string_view line = piece.substr(0, std::min(piece.find('\n'), piece.size()) + 1);
      pass(line);
      piece.remove_prefix(line.size());
      if (line.ends_with('\n')) place_ = kStamp;
    } else if (stamp_.size() < kMaxStampBytes && piece.substr(0, 1).find_first_of("0123456789-+:.TZ") == 0) {
      stamp_ += piece.front();
      piece.remove_prefix(1);
    } else if (const auto time = parse_time(stamp_); time && piece.front() == ' ') {
      begin_line(*time);
      stamp_.clear();
      piece.remove_prefix(1);
    } else {
      // The kubelet's own complaints have no timestamp.
      place_ = catching_up_ && latest_ ? kOldLine : kLine;
      pass(std::exchange(stamp_, {}));
    }
  }
  return fresh;
}

void LogResume::begin_line(WallTime time) {
  // From here on nothing is old, though standard output and standard error may be slightly out of order.
  if (time >= latest_) catching_up_ = false;
  place_ = catching_up_ ? kOldLine : kLine;
  if (time <= latest_) return;
  latest_ = time;
  passed_ = to_skip_ = 0;
}

void LogResume::restart() {
  catching_up_ = true;
  to_skip_ = passed_;
  stamp_.clear();
  place_ = kStamp;
}

}  // namespace rayferry::cli
