#include "narrowmm/formats/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {
namespace {

using internal::Quoted;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

absl::Status Cannot(const char* verb, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error,
                             absl::StrCat("cannot ", verb, " ", Quoted(path)));
}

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

absl::StatusOr<MappedFile> MappedFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info = {};
  if (!file.is_open() || fstat(file.number(), &info) != 0) {
    return Cannot("open", path);
  }
  if (!S_ISREG(info.st_mode)) {
    return internal::Invalid(Quoted(path), " is not a regular file");
  }
  MappedFile mapped;
  const size_t size = info.st_size;
  if (size == 0) return mapped;
  void* const data =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) return Cannot("map", path);
  mapped.data_.reset(static_cast<const char*>(data),
                     [data, size](const char*) { munmap(data, size); });
  mapped.size_ = size;
  return mapped;
}

absl::Status WriteFile(const std::string& path,
                       absl::Span<const absl::string_view> pieces) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a device has no contents to keep, and must not be renamed over.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return file.is_open() && WriteAll(file, pieces) ? absl::OkStatus()
                                                    : Cannot("write", path);
  }

  // A symbolic link stays, and what it points to is replaced.
  std::error_code error;
  const std::filesystem::path target =
      exists ? std::filesystem::canonical(path, error)
             : std::filesystem::path(path);
  if (error) return Cannot("write", path);
  const std::string draft =
      target.parent_path() / absl::StrCat(".narrowmm-", std::random_device()());
  const Descriptor file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.is_open()) return Cannot("write", path);
  if (WriteAll(file, pieces) &&
      (!exists || fchmod(file.number(), old.st_mode) == 0) &&
      fsync(file.number()) == 0 &&
      std::rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = Cannot("write", path);
  unlink(draft.c_str());
  return status;
}

}  // namespace narrowmm
