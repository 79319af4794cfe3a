#pragma once

#include "base/chrono.h"
#include "kube/meta/resource.h"

// This is the protocol between `rayferry logs` and the log API:
//
//   GET /apis/logs.rayferry.io/v1/namespaces/NS/PLURAL/NAME/log?follow=true&tailLines=N&after=CURSOR
//
// A success is plain text from one container or dashboard, with a cursor in a header. Asking again with it
// gives what has come since, from a later pod or attempt too. So the server remembers nothing, and any
// replica can answer.
namespace rayferry::server {

inline const kube::Resource kLogApi{"logs.rayferry.io", "v1"};
inline constexpr const char* kCursorHeader = "Rayferry-Cursor";
// These two codes say that there is no output yet, and that there will be no more.
inline constexpr int kTooEarly = 425;
inline constexpr int kGone = 410;
// A followed log has no time limit worth the name.
inline constexpr Duration kMaxStreamTime = 24h * 365;

}  // namespace rayferry::server
