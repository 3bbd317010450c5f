#include "narrowmm/testing/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace narrowmm::test {
namespace {

bool Protect(std::byte* first, size_t bytes, int access) {
  // qemu 7.2 refuses an empty range, which Linux accepts.
  return bytes == 0 || mprotect(first, bytes, access) == 0;
}

}  // namespace

std::shared_ptr<std::byte> MapGuarded(size_t bytes, Edge edge) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t slack = edge == Edge::kStart ? 16 : 0;
  const size_t usable = (bytes + slack + page - 1) / page * page;
  const size_t total = usable + 2 * page;
  void* const mapping =
      mmap(nullptr, total, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  std::byte* const first = static_cast<std::byte*>(mapping) + page;
  if (mapping == MAP_FAILED ||
      !Protect(first, usable, PROT_READ | PROT_WRITE)) {
    std::perror("cannot map a guarded buffer");
    std::abort();
  }
  // Rows that lie far apart would each take a huge page.
  if (bytes >> 30 != 0) madvise(first, usable, MADV_NOHUGEPAGE);
  return {edge == Edge::kStart ? first : first + usable - bytes,
          [mapping, total](std::byte*) { munmap(mapping, total); }};
}

ReadOnlyBytes::ReadOnlyBytes(absl::string_view from)
    : memory_(MapGuarded(from.size(), Edge::kEnd)), size_(from.size()) {
  from.copy(reinterpret_cast<char*>(memory_.get()), size_);
  const size_t before =
      reinterpret_cast<uintptr_t>(memory_.get()) % sysconf(_SC_PAGESIZE);
  if (!Protect(memory_.get() - before, before + size_, PROT_READ)) std::abort();
}

}  // namespace narrowmm::test
