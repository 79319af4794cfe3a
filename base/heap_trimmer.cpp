#include "base/heap_trimmer.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace rayferry {

void HeapTrimmer::trim() {
#ifdef __GLIBC__
  malloc_trim(0);
  timer_ = clock_.after(10s, [this] { trim(); });
#endif
}

}  // namespace rayferry
