#include "narrowmm/formats/draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::internal {
namespace {

// O_TMPFILE, which the headers of glibc 2.17 lack.
constexpr int kUnnamed = 020000000 | O_DIRECTORY;
// Only through here can a process without privileges name such a file.
constexpr char kOwnDescriptors[] = "/proc/self/fd/";

}  // namespace

Draft::~Draft() {
  if (is_named_) unlink(name_.c_str());
}

absl::Status Draft::Start(const std::string& path) {
  path_ = path;
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return Invalid("cannot write ", Quoted(path),
                   ", which is not a regular file");
  }
  std::error_code error;
  target_ = exists ? std::filesystem::canonical(path, error).native() : path;
  if (error) return Cannot("write", path, error.value());
  const auto folder = std::filesystem::path(target_).parent_path() / ".";
  name_ = folder / absl::StrCat(".narrowmm-", std::random_device()());

  if (access(kOwnDescriptors, X_OK) == 0) {
    file_ =
        Descriptor(open(folder.c_str(), kUnnamed | O_WRONLY | O_CLOEXEC, 0666));
  }
  if (!file_.is_open()) {
    file_ = Descriptor(
        open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    is_named_ = file_.is_open();
  }
  if (!file_.is_open() ||
      (exists && fchmod(file_.number(), old.st_mode) != 0)) {
    return Cannot("write", path);
  }
  return absl::OkStatus();
}

absl::Status Draft::Write(uint64_t offset, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_.number(), bytes.data(), bytes.size(),
                                   static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) return Cannot("write", path_);
    if (written <= 0) continue;
    bytes.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

absl::Status Draft::Finish(uint64_t size) {
  if (ftruncate(file_.number(), static_cast<off_t>(size)) != 0 ||
      fsync(file_.number()) != 0) {
    return Cannot("write", path_);
  }
  // A link cannot replace a file, so it takes the hidden name first.
  const std::string own = absl::StrCat(kOwnDescriptors, file_.number());
  is_named_ = is_named_ || linkat(AT_FDCWD, own.c_str(), AT_FDCWD,
                                  name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  if (!is_named_ || std::rename(name_.c_str(), target_.c_str()) != 0) {
    return Cannot("write", path_);
  }
  is_named_ = false;
  return absl::OkStatus();
}

}  // namespace narrowmm::internal
