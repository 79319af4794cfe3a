#pragma once

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/clock.h"
#include "base/json_text.h"

namespace rayferry {

// A HeapTrimmer returns freed memory to the system every few seconds. By itself glibc returns only the end of
// its heap, so the process would stay as large as its longest backlog made it.
class HeapTrimmer {
 public:
  explicit HeapTrimmer(Clock& clock) : clock_(clock) { trim(); }
  HeapTrimmer(const HeapTrimmer&) = delete;
  HeapTrimmer& operator=(const HeapTrimmer&) = delete;

 private:
  void trim() {
#ifdef __GLIBC__
    // These values lie all over the heap, and each keeps a whole page from being returned.
    forget_parsed_json();
    malloc_trim(0);
    timer_ = clock_.after(10s, [this] { trim(); });
#endif
  }

  Clock& clock_;
  Handle timer_;
};

}  // namespace rayferry
