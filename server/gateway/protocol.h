#pragma once

#include "base/chrono.h"
#include "kube/meta/object.h"
#include "kube/meta/resource.h"

// This is the protocol between the commands and the gateway. docs/architecture.md describes it. The gateway
// remembers nothing between requests, so any replica can answer.
namespace rayferry::server {

// The group has the name of its first subresource, log. It also has proxy, exec and summary.
inline const kube::Resource kLogApi{"logs.rayferry.io", "v1"};

// A successful read of a log is plain text from one container or dashboard, which this header names as
// RUN/POSITION. A reader passes it back in the parameter `after` to get what has come since.
inline constexpr const char* kCursorHeader = "Rayferry-Cursor";
// This header says that the text will not grow. Otherwise the reader adds `resume`, to read on in the same
// text.
inline constexpr const char* kCompleteHeader = "Rayferry-Complete";
// A text that has no timestamps has this header, with the number of bytes that were left out before the
// answer.
inline constexpr const char* kOffsetHeader = "Rayferry-Offset";
inline constexpr const char* kWorkerHeader = "Rayferry-Worker";

// These two codes say that there is nothing yet, and that there will be no more.
inline constexpr int kTooEarly = 425;
inline constexpr int kGone = 410;
// These are reasons in a Status. With the first, the job has had no output so far. With the other two, it is
// worth asking again.
inline constexpr const char* kNotStarted = "NotStarted";
inline constexpr const char* kWorkerFailed = "WorkerFailed";
inline constexpr const char* kWorkerUnreachable = "WorkerUnreachable";

// Ray's clients set no limit on a request, and an upload over a slow link takes long.
inline constexpr Duration kMaxDashboardTime = 1h;

}  // namespace rayferry::server
