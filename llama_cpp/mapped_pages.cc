#include "narrowmm/llama_cpp/mapped_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <limits>
#include <string>

namespace narrowmm::llama_cpp {

MappedPages::MappedPages(absl::string_view bytes) {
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
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t lead = -reinterpret_cast<uintptr_t>(part.data()) % page;
  if (!from_file_ || part.size() < lead + page) return;
  // It fails for locked pages, which is what locking them asks for.
  madvise(const_cast<char*>(part.data()) + lead,
          (part.size() - lead) / page * page, MADV_DONTNEED);
}

}  // namespace narrowmm::llama_cpp
