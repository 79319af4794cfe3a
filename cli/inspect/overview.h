#pragma once

#include "base/json.h"
#include "cli/support/table.h"

// These are the parts of tables that `status` and `queues` share.
namespace rayferry::cli {

inline const Row kLoadColumns{"RUNNING", "WAITING", "STUCK", "LONGEST WAIT"};

// Returns the row with those columns added, from the JSON of a QueueLoad.
inline Row with_load(Row row, const Json& load) {
  const bool waits = load["waiting"].integer() > 0;
  row.insert(row.end(),
             {load["running"].dump(),
              load["waiting"].dump(),
              {load["stuck"].dump(), load["stuck"].integer() > 0 ? Tone::kBad : Tone::kPlain},
              waits ? format_age(std::chrono::seconds(load["longestWaitSeconds"].integer())) : "-"});
  return row;
}

inline Row with_load_columns(Row header) {
  header.insert(header.end(), kLoadColumns.begin(), kLoadColumns.end());
  return header;
}

}  // namespace rayferry::cli
