#pragma once

#include "base/chrono.h"

namespace rayferry::cli {

// Makes one text of several overlapping reads of a container's log, each with timestamps=true. A count of
// bytes would not do: a read may begin with a tail, and the kubelet rotates the log.
class LogResume {
 public:
  // Returns what is new in this piece, without the timestamps.
  std::string feed(std::string_view piece);
  // The present read has ended. The next must begin no later than `since`.
  void restart();
  // Returns the latest timestamp so far.
  std::optional<WallTime> since() const { return latest_; }

 private:
  void begin_line(WallTime time);

  std::optional<WallTime> latest_;
  std::size_t passed_ = 0;  // This counts the bytes since the first line with that timestamp.
  std::size_t to_skip_ = 0;
  bool catching_up_ = false;

  std::string stamp_;
  enum { kStamp, kOldLine, kLine } place_ = kStamp;
};

}  // namespace rayferry::cli
