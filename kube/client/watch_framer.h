#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rayferry::kube {

// Cuts the bytes of a watch into event lines, however they are split into pieces.
class WatchFramer {
 public:
  // Several times the largest object that etcd stores, since JSON can be larger than the stored form.
  static constexpr std::size_t kMaxEventBytes = std::size_t{16} << 20;

  explicit WatchFramer(std::size_t max_event_bytes = kMaxEventBytes) : max_event_bytes_(max_event_bytes) {}

  // `bytes` must stay valid until `next` has returned nothing.
  void feed(std::string_view bytes) { unread_ = bytes; }
  // The next whole line that is not blank, without its "\n". Good until the next call.
  std::optional<std::string_view> next();
  // A line was longer than the limit. No more lines come.
  bool overflowed() const { return overflowed_; }

 private:
  std::size_t max_event_bytes_;
  std::string_view unread_;
  std::string partial_;  // The start of a line, from earlier pieces.
  std::string joined_;   // The last line, if it came in several pieces.
  bool overflowed_ = false;
};

}  // namespace rayferry::kube
