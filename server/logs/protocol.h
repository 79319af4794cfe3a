#pragma once

#include "kube/meta/resource.h"

// Between `rayferry logs` and the log API:
//
//   GET /apis/logs.rayferry.io/v1/namespaces/NS/PLURAL/NAME/log?follow=true&tailLines=N&after=CURSOR
//
// A success is plain text from one container or dashboard, with a cursor in a header. Asking again with it
// gives what has come since, from a later pod or attempt too. So the server remembers nothing, and any
// replica can answer.
namespace rayferry::cli {

inline const kube::Resource kLogApi{"logs.rayferry.io", "v1"};
inline constexpr const char* kCursorHeader = "Rayferry-Cursor";
// The codes of a Status that says why there is no output yet, or will be no more.
inline constexpr int kTooEarly = 425;
inline constexpr int kGone = 410;

}  // namespace rayferry::cli
