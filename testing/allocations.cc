#include "narrowmm/testing/allocations.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {
std::atomic<int64_t> allocations{0};
// Those from `limit` up to `limit_end` fail.
std::atomic<int64_t> limit{INT64_MAX};
std::atomic<int64_t> limit_end{INT64_MAX};
}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  const int64_t index = allocations.fetch_add(1, std::memory_order_relaxed);
  if (index >= limit.load(std::memory_order_relaxed) &&
      index < limit_end.load(std::memory_order_relaxed)) {
    return nullptr;
  }
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(size_t bytes) {
  void* const memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

// Out of line, or GCC sees free() after new and takes it for a mistake.
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*bytes*/) noexcept {
  operator delete(memory);
}

namespace narrowmm::test {

int64_t CountAllocations(absl::FunctionRef<void()> body) {
  const int64_t before = allocations.load();
  body();
  return allocations.load() - before;
}

void WithAllocationsLimited(int64_t count, absl::FunctionRef<void()> body) {
  limit = allocations.load() + count;
  body();
  limit = INT64_MAX;
}

void WithOneAllocationFailing(int64_t count, absl::FunctionRef<void()> body) {
  limit_end = allocations.load() + count + 1;
  WithAllocationsLimited(count, body);
  limit_end = INT64_MAX;
}

}  // namespace narrowmm::test
