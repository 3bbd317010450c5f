#ifndef NARROWMM_TESTING_ALLOCATIONS_H_
#define NARROWMM_TESTING_ALLOCATIONS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace narrowmm::test {

// How often operator new is called, on any thread, while `body` runs.
int64_t CountAllocations(absl::FunctionRef<void()> body);

// Runs `body`, in which operator new fails once it has succeeded that often.
void WithAllocationsLimited(int64_t count, absl::FunctionRef<void()> body);

// The same, but it fails only that once.
void WithOneAllocationFailing(int64_t count, absl::FunctionRef<void()> body);

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_ALLOCATIONS_H_
