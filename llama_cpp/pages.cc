#include "narrowmm/llama_cpp/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <utility>

#include "narrowmm/llama_cpp/sizes.h"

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
  bytes = absl::ClippedSubstr(bytes, BytesToAlign(bytes.data(), page));
  return bytes.substr(0, bytes.size() / page * page);
}

// From the start of their first page to their end.
std::pair<char*, size_t> PagesAround(absl::string_view bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % PageBytes();
  return {const_cast<char*>(bytes.data()) - lead, lead + bytes.size()};
}

}  // namespace

Pages AllocatePages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* const start = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Pages pages = Adopt(start, bytes + kHugePage, BytesToAlign(start, kHugePage));
  if (pages != nullptr) madvise(pages.get(), bytes, MADV_HUGEPAGE);
  return pages;
}

bool LockPages(const void* start, size_t bytes) {
  return mlock(start, bytes) == 0;
}

void UnlockPages(absl::string_view bytes) {
  const absl::string_view pages = WholePagesOf(bytes);
  if (!pages.empty()) munlock(pages.data(), pages.size());
}

void ReleasePages(absl::string_view bytes) {
  const absl::string_view pages = WholePagesOf(bytes);
  if (pages.empty()) return;
  madvise(const_cast<char*>(pages.data()), pages.size(), MADV_DONTNEED);
}

bool MakePrivate(absl::string_view bytes) {
  const auto [start, size] = PagesAround(bytes);
  void* const copy = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return false;
  std::memcpy(copy, start, size);
  return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) ==
         start;
}

Pages FileMapper::MapAgain(absl::string_view bytes) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const auto is_within = [&] {
    return begin_ <= address && address + bytes.size() <= end_;
  };
  if (!is_within()) {
    std::ifstream maps("/proc/self/maps");
    char dash = 0;
    std::string access;
    while (maps >> std::hex >> begin_ >> dash >> end_ >> access &&
           end_ <= address) {
      maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    if (!maps || access != "r--s") end_ = 0;
    if (!is_within()) return nullptr;
  }
  const auto [start, size] = PagesAround(bytes);
  // With an old size of 0, mremap makes a second mapping of shared pages.
  void* const again = mremap(start, 0, size, MREMAP_MAYMOVE);
  if (again != MAP_FAILED) {
    // It inherits a lock, and then has all of its pages at once.
    munlock(again, size);
    madvise(again, size, MADV_DONTNEED);
  }
  return Adopt(again, size, bytes.data() - start);
}

}  // namespace narrowmm::llama_cpp
