#pragma once

#include <string>
#include <vector>

// An admission check has a single message, so the reasons of all workers share it, in the format
// "w1, w2: REASON; w3 and 4 more: REASON". The controller writes this format, and `explain` reads it.
namespace rayferry::dispatcher {

inline constexpr std::size_t kMaxNamesPerReason = 5;

// Each entry is the name of a worker, and why the job does not run there.
using WorkerReasons = std::vector<std::pair<std::string, std::string>>;

std::string format_summary(const WorkerReasons& reasons);
// The result is empty for a message that is not a summary.
WorkerReasons parse_summary(const std::string& message);

}  // namespace rayferry::dispatcher
