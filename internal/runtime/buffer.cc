#include "narrowmm/base/buffer.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/pages.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

absl::StatusOr<Buffer> Buffer::Allocate(size_t bytes) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;

  Buffer buffer;
  size_t space = bytes + alignment;
  if (bytes < PTRDIFF_MAX / 2) {
    buffer.memory_.reset(::operator new(space, std::nothrow));
  }
  void* start = buffer.memory_.get();
  if (start == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
  buffer.data_ =
      static_cast<std::byte*>(std::align(alignment, bytes, start, space));
  buffer.size_ = bytes;
  if (bytes >= kHugePage) PreferHugePages(buffer.data_, bytes);
  return buffer;
}

absl::Status Buffer::Reserve(size_t bytes) {
  if (bytes <= size()) return absl::OkStatus();
  NARROWMM_ASSIGN_OR_RETURN(*this, Allocate(bytes));
  return absl::OkStatus();
}

}  // namespace narrowmm::internal
