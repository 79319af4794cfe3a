#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rayferry::kube {

// A WatchFramer cuts the bytes of a watch into event lines, however they were split into pieces.
class WatchFramer {
 public:
  // This is several times the largest object that etcd stores, because JSON can be larger than the stored
  // form.
  static constexpr std::size_t kMaxEventBytes = std::size_t{16} << 20;

  explicit WatchFramer(std::size_t max_event_bytes = kMaxEventBytes) : max_event_bytes_(max_event_bytes) {}

  // `bytes` must stay valid until `next` has returned nothing.
  void feed(std::string_view bytes) { unread_ = bytes; }
  // Returns the next whole line that is not blank, without its "\n". The view is valid until the next call.
  std::optional<std::string_view> next();
  // Returns true if a line was longer than the limit, after which no more lines are returned.
  bool overflowed() const { return overflowed_; }

 private:
  std::size_t max_event_bytes_;
  std::string_view unread_;
  std::string partial_;  // This is the start of a line, from earlier pieces.
  std::string joined_;   // This is the last line, if it arrived in several pieces.
  bool overflowed_ = false;
};

}  // namespace rayferry::kube
