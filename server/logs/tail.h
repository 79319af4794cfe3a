#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dispatcher/model/options.h"
#include "kube/meta/request.h"

// The end of a log that goes with its Ray cluster, as it is saved on the job copy. No I/O.
namespace rayferry::cli {

// The name of the annotation that holds the tail, and of a label by which such copies are listed.
inline constexpr std::string_view kTailMark = "rayferry.io/log-tail";
inline constexpr std::string_view kTailSelector = "rayferry.io/log-tail in (succeeded,failed)";
inline constexpr std::size_t kMostTailBytes = 256 << 10;
inline constexpr std::size_t kMostPackedTailBytes = 32 << 10;
inline constexpr std::size_t kTailBudgetBytes = 64 << 20;  // For each worker.

struct LogTail {
  std::string run;  // As in LogSource.
  std::string text;
  std::size_t size = 0;  // Of all that was read, which ends with the text.
  bool cut = false;      // The log begins before the text.
  bool early = false;    // It was read while the program ran.

  // Forgets the beginning as needed, so that a log of any size takes little memory.
  void append(std::string_view piece);
};

// The longer the job has run and the more there was to read, the longer the pause.
Duration pause_between_reads(int earlier_reads, std::size_t bytes);

// Compressed, and cut from the beginning until it fits.
std::string pack_tail(LogTail tail);
// Unset unless the copy holds an intact tail of that run.
std::optional<LogTail> saved_tail(const Json& copy, const std::string& run);
bool tail_was_dropped(const Json& copy);
kube::Request save_tail(const Json& copy, const std::string& packed, bool succeeded);

// The last lines of output, which Ray puts in the status of a job that has failed; empty if there are none.
std::string_view lines_in_status(const Json& job);
// What a reader is shown of a tail and of those lines. Lines of our own say where something is missing.
std::string show_tail(const std::optional<LogTail>& tail, std::string_view status_lines,
                      std::optional<std::int64_t> last);

// What the budget needs to know of a copy with a tail.
struct TailEntry {
  kube::Key key;
  std::string uid;
  bool failed = false;
  WallTime ended;
  std::size_t cost = 0;

  static TailEntry of(const Json& copy);
};
std::size_t tail_cost(std::string_view packed);
// None while they fit. Else the oldest successes and then the oldest failures, until a tenth is free.
std::vector<TailEntry> tails_to_drop(std::vector<TailEntry> tails, std::size_t budget);
kube::Request drop_tail(const TailEntry& tail);

}  // namespace rayferry::cli
