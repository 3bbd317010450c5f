#ifndef NARROWMM_FORMATS_OUT_OF_MEMORY_H_
#define NARROWMM_FORMATS_OUT_OF_MEMORY_H_

#include <new>

#include "absl/status/status.h"

namespace narrowmm::internal {

// What `body` returns, or kResourceExhausted if a standard container in it runs
// out of memory. A target that uses this is built with -fexceptions, whatever
// the consumer's flags.
template <typename Body>
auto CatchOutOfMemory(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("cannot allocate enough memory");
  }
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_OUT_OF_MEMORY_H_
