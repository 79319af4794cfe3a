#pragma once

#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"

// Each result is one JSON object. Failures are thrown as std::runtime_error.
namespace rayferry::benchmark {

// Sends the same work through MultiKueue and rayferry, on real control planes.
Json side_by_side(int rounds, int burst);

// Measures rayferry alone, against clusters in memory.
Json at_scale(int workers, int jobs, Duration idle_time);

// Measures rayferry's memory with that many finished jobs on the manager, without their copies and with them.
Json with_kept_copies(int jobs);

// Measures rayferry's memory and its mirror while that many users follow a log, and one uploads to a
// dashboard.
Json with_streams(int followers, int upload_mib);

// These make the tables in Markdown, and their chart, from the results.
std::string tables(const std::vector<Json>& results);
std::string chart(const std::vector<Json>& results);

}  // namespace rayferry::benchmark
