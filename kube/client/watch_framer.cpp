#include "kube/client/watch_framer.h"

#include "base/text.h"

namespace rayferry::kube {

std::optional<std::string_view> WatchFramer::next() {
  std::string().swap(joined_);
  while (!unread_.empty() && !overflowed_) {
    const std::size_t end = unread_.find('\n');
    std::string_view line = unread_.substr(0, end);
    unread_.remove_prefix(end == std::string_view::npos ? line.size() : end + 1);
    if (partial_.size() + line.size() > max_event_bytes_) {
      overflowed_ = true;
      std::string().swap(partial_);
    } else if (end == std::string_view::npos) {
      partial_ += line;
    } else {
      if (!partial_.empty()) line = joined_ = std::exchange(partial_.append(line), {});
      if (!trim(line).empty()) return line;
    }
  }
  return std::nullopt;
}

}  // namespace rayferry::kube
