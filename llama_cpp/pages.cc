#include "narrowmm/llama_cpp/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>

namespace narrowmm::llama_cpp {
namespace {

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

// Takes over what mmap or mremap returned, and points `offset` past that.
Pages Adopt(void* start, size_t bytes, size_t offset) {
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<char*>(start) + offset,
          [=](char* /*data*/) { munmap(start, bytes); }};
}

absl::string_view WholePagesOf(absl::string_view bytes) {
  const size_t page = PageBytes();
  bytes = absl::ClippedSubstr(
      bytes, -reinterpret_cast<uintptr_t>(bytes.data()) % page);
  return bytes.substr(0, bytes.size() / page * page);
}

}  // namespace

Pages AllocatePages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* const start = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Pages pages = Adopt(start, bytes + kHugePage,
                      -reinterpret_cast<uintptr_t>(start) % kHugePage);
  if (pages != nullptr) madvise(pages.get(), bytes, MADV_HUGEPAGE);
  return pages;
}

bool LockPages(const void* start, size_t bytes) {
  return mlock(start, bytes) == 0;
}

MappedPages::MappedPages(absl::string_view bytes) : bytes_(bytes) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  std::ifstream maps("/proc/self/maps");
  uintptr_t begin = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string access;
  while (maps >> std::hex >> begin >> dash >> end >> access && end <= address) {
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  // Private pages would come back as zeros, or without their changes.
  from_file_ = maps && begin <= address && address + bytes.size() <= end &&
               access == "r--s";
}

void MappedPages::Release(absl::string_view part) const {
  const absl::string_view pages = WholePagesOf(part);
  if (!from_file_ || pages.empty()) return;
  madvise(const_cast<char*>(pages.data()), pages.size(), MADV_DONTNEED);
}

void MappedPages::Unlock() const {
  const absl::string_view pages = WholePagesOf(bytes_);
  if (from_file_ && !pages.empty()) munlock(pages.data(), pages.size());
}

Pages MappedPages::MapAgain() const {
  if (!from_file_) return {};
  const size_t lead = reinterpret_cast<uintptr_t>(bytes_.data()) % PageBytes();
  // With an old size of 0, mremap makes a second mapping of shared pages.
  void* const start = mremap(const_cast<char*>(bytes_.data()) - lead, 0,
                             lead + bytes_.size(), MREMAP_MAYMOVE);
  return Adopt(start, lead + bytes_.size(), lead);
}

}  // namespace narrowmm::llama_cpp
