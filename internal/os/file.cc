#include "narrowmm/internal/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/descriptor.h"
#include "narrowmm/internal/os/draft.h"

namespace narrowmm::internal {
namespace {

bool WriteAll(const Descriptor& file,
              absl::Span<const absl::string_view> pieces) {
  for (absl::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(file.number(), piece.data(), piece.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) piece.remove_prefix(written);
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<FileMapping> MapFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info = {};
  if (!file.is_open() || fstat(file.number(), &info) != 0) {
    return Cannot("open", path);
  }
  if (!S_ISREG(info.st_mode)) {
    return Invalid(Quoted(path), " is not a regular file");
  }
  FileMapping mapped;
  const size_t size = info.st_size;
  if (size == 0) return mapped;
  void* const data =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) return Cannot("map", path);
  mapped.data.reset(static_cast<const char*>(data),
                    [data, size](const char*) { munmap(data, size); });
  mapped.size = size;
  return mapped;
}

absl::Status ReplaceFile(const std::string& path,
                         absl::Span<const absl::string_view> pieces) {
  struct stat old = {};
  if (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    // A pipe or a device has no contents to keep, and must not be renamed over.
    const Descriptor file = OpenToWrite(path.c_str());
    return file.is_open() && WriteAll(file, pieces) ? absl::OkStatus()
                                                    : Cannot("write", path);
  }

  Draft draft;
  NARROWMM_RETURN_IF_ERROR(draft.Start(path));
  uint64_t size = 0;
  for (const absl::string_view piece : pieces) {
    NARROWMM_RETURN_IF_ERROR(draft.Write(size, piece));
    size += piece.size();
  }
  return draft.Finish(size);
}

}  // namespace narrowmm::internal
