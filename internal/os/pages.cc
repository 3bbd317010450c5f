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

Mapping Mapping::Reserved(size_t bytes) {
  void* const start =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Mapping mapping;
  if (start != MAP_FAILED) mapping.data_ = static_cast<char*>(start);
  mapping.bytes_ = bytes;
  return mapping;
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  std::swap(data_, other.data_);
  return *this;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, bytes_);
}

}  // namespace narrowmm::internal
