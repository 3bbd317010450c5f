#include "narrowmm/internal/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace narrowmm::internal {

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

void PreferHugePages([[maybe_unused]] void* start,
                     [[maybe_unused]] size_t bytes) {
#if defined(__linux__)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

void DropFilePages(const void* start, size_t bytes) {
  if (bytes == 0) return;
  const size_t lead = reinterpret_cast<uintptr_t>(start) % PageBytes();
  madvise(static_cast<char*>(const_cast<void*>(start)) - lead, lead + bytes,
          MADV_DONTNEED);
}

bool LockPages(const void* start, size_t bytes) {
  return mlock(start, bytes) == 0;
}

Mapping Mapping::Anonymous(size_t bytes) {
  void* const start = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Mapping mapping(start, bytes + kHugePage,
                  -reinterpret_cast<uintptr_t>(start) % kHugePage);
  if (mapping.data() != nullptr) PreferHugePages(mapping.data(), bytes);
  return mapping;
}

Mapping Mapping::Reserved(size_t bytes) {
  return {mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          bytes, 0};
}

Mapping::Mapping(void* start, size_t bytes, size_t offset) {
  if (start == MAP_FAILED) return;
  start_ = start;
  bytes_ = bytes;
  data_ = static_cast<char*>(start) + offset;
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(start_, other.start_);
  std::swap(bytes_, other.bytes_);
  std::swap(data_, other.data_);
  return *this;
}

Mapping::~Mapping() {
  if (start_ != nullptr) munmap(start_, bytes_);
}

}  // namespace narrowmm::internal
