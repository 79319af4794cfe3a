#pragma once

#include "dispatcher/model/options.h"
#include "kube/meta/request.h"

// A tail is the end of a log that would go with its Ray cluster. It is saved on the job copy.
namespace rayferry::server {

// This names the annotation that holds the tail, and the label by which such copies are listed.
inline constexpr std::string_view kTailMark = "rayferry.io/log-tail";
inline constexpr std::string_view kTailSelector = "rayferry.io/log-tail in (succeeded,failed)";
inline constexpr std::size_t kMaxTailBytes = 256 << 10;
inline constexpr std::size_t kMaxPackedTailBytes = 32 << 10;
inline constexpr std::size_t kTailBudgetBytes = 64 << 20;  // Each worker has this budget.

struct LogTail {
  std::string run;  // This identifies the run that wrote the log, as in adapter::LogSource.
  std::string text;
  std::size_t size = 0;  // This counts all bytes that were read, of which the text is the end.
  bool cut = false;      // The log begins before the text.
  bool early = false;    // It was read while the program ran.

  // Forgets the beginning as needed, so that a log of any size takes little memory.
  void append(std::string_view piece);
};

// The longer the job has run and the more there was to read, the longer the pause.
Duration pause_between_reads(int earlier_reads, std::size_t bytes);

// Compresses the tail, and cuts its beginning off until it fits.
std::string pack_tail(LogTail tail);
// The result is unset unless the copy holds an intact tail of that run.
std::optional<LogTail> saved_tail(const Json& copy, const std::string& run);
bool tail_was_dropped(const Json& copy);
kube::Request save_tail(const Json& copy, const std::string& packed, bool succeeded);

// Joins a tail and the last lines in the job's status. Lines of our own say where something is missing.
std::string show_tail(const std::optional<LogTail>& tail, std::string_view status_lines,
                      std::optional<std::int64_t> last);

// This is what the budget needs to know about a copy with a tail.
struct TailEntry {
  kube::Key key;
  std::string uid;
  bool failed = false;
  WallTime ended;
  std::size_t cost = 0;

  static TailEntry of(const Json& copy);
};
std::size_t tail_cost(std::string_view packed);
// If the tails exceed the budget, returns the oldest successes and then the oldest failures, until a tenth is
// free.
std::vector<TailEntry> tails_to_drop(std::vector<TailEntry> tails, std::size_t budget);
kube::Request drop_tail(const TailEntry& tail);

}  // namespace rayferry::server
