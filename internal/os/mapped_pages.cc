#include "narrowmm/internal/os/mapped_pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <fstream>
#include <limits>
#include <string>

namespace narrowmm::internal {

namespace {

absl::string_view WholePagesOf(absl::string_view bytes) {
  const size_t page = PageBytes();
  bytes = absl::ClippedSubstr(
      bytes, -reinterpret_cast<uintptr_t>(bytes.data()) % page);
  return bytes.substr(0, bytes.size() / page * page);
}

}  // namespace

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
  if (from_file_) DropFilePages(pages.data(), pages.size());
}

void MappedPages::Unlock() const {
  const absl::string_view pages = WholePagesOf(bytes_);
  if (from_file_ && !pages.empty()) munlock(pages.data(), pages.size());
}

Mapping MappedPages::MapAgain() const {
  if (!from_file_) return {};
  const size_t lead = reinterpret_cast<uintptr_t>(bytes_.data()) % PageBytes();
  // With an old size of 0, mremap makes a second mapping of shared pages.
  void* const start = mremap(const_cast<char*>(bytes_.data()) - lead, 0,
                             lead + bytes_.size(), MREMAP_MAYMOVE);
  return {start, lead + bytes_.size(), lead};
}

}  // namespace narrowmm::internal
