#include "narrowmm/c/boundary.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "narrowmm/internal/os/thread.h"

namespace narrowmm::c {
namespace {

constexpr size_t kMessageBytes = 1024;

// Only a pointer, for the reason in static_tls.cc.
thread_local const char* last_error = "";

void KeepMessage(absl::string_view message) {
  char* const buffer = internal::ThreadBuffer<kMessageBytes>();
  last_error = buffer != nullptr ? buffer : kOutOfMemory;
  if (buffer == nullptr) return;
  size_t size = std::min(message.size(), kMessageBytes - 1);
  // Not within a character of UTF-8.
  while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80) {
    --size;
  }
  buffer[message.copy(buffer, size)] = '\0';
}

}  // namespace

narrowmm_status Fail(absl::StatusCode code, absl::string_view message) {
  KeepMessage(message);
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return NARROWMM_INVALID_ARGUMENT;
    case absl::StatusCode::kResourceExhausted:
      return NARROWMM_OUT_OF_MEMORY;
    case absl::StatusCode::kFailedPrecondition:
      return NARROWMM_FAILED_PRECONDITION;
    case absl::StatusCode::kNotFound:
      return NARROWMM_NOT_FOUND;
    default:
      return NARROWMM_OTHER_ERROR;
  }
}

absl::Status CopyOptions(const void* given, size_t first_size, void* known,
                         size_t known_size) {
  // Far more than any release will have, and far less than most garbage.
  constexpr size_t kMostBytes = 4096;
  if (given == nullptr) return absl::OkStatus();
  const size_t size = *static_cast<const size_t*>(given);
  if (size < first_size || size > kMostBytes) {
    return Invalid("options.size is ", size,
                   ", and must be the size of that struct");
  }
  const auto* const bytes = static_cast<const char*>(given);
  const size_t shared = std::min(size, known_size);
  if (std::any_of(bytes + shared, bytes + size,
                  [](char c) { return c != 0; })) {
    return Invalid("the options set a field that narrowmm ", narrowmm_version(),
                   " does not have");
  }
  std::memcpy(known, given, shared);
  return absl::OkStatus();
}

}  // namespace narrowmm::c

const char* narrowmm_version() { return NARROWMM_VERSION; }

const char* narrowmm_last_error() { return narrowmm::c::last_error; }
