// Advice and requests about pages of memory.

#ifndef NARROWMM_INTERNAL_OS_PAGES_H_
#define NARROWMM_INTERNAL_OS_PAGES_H_

#include <cstddef>
#include <utility>

namespace narrowmm::internal {

constexpr size_t kHugePage = size_t{2} << 20;

size_t PageBytes();

// Streaming through small pages spends much of its time on TLB misses. `start`
// is a multiple of kHugePage.
void PreferHugePages(void* start, size_t bytes);

// Takes every page that the bytes touch out of the process's memory. They must
// be mapped read-only from a file, and then read the same afterwards.
void DropFilePages(const void* start, size_t bytes);

// Address space that it unmaps in the end. It is empty if mapping failed.
class Mapping {
 public:
  // With no memory behind it, only so that nothing else can take it.
  static Mapping Reserved(size_t bytes);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  char* data() const { return data_; }

 private:
  size_t bytes_ = 0;
  char* data_ = nullptr;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_PAGES_H_
