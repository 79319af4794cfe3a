#pragma once

#include "base/clock.h"

namespace rayferry {

// While it lives, freed memory goes back to the system every few seconds. glibc by itself returns only the
// end of its heap, so a process would stay as large as its longest backlog made it.
class HeapTrimmer {
 public:
  explicit HeapTrimmer(Clock& clock) : clock_(clock) { trim(); }
  HeapTrimmer(const HeapTrimmer&) = delete;
  HeapTrimmer& operator=(const HeapTrimmer&) = delete;

 private:
  void trim();

  Clock& clock_;
  Handle timer_;
};

}  // namespace rayferry
