#include "narrowmm/internal/os/draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::internal {
namespace {

// O_TMPFILE, which the headers of glibc 2.17 lack.
constexpr int kUnnamed = 020000000 | O_DIRECTORY;
// Only through here can a process without privileges name such a file.
constexpr char kOwnDescriptors[] = "/proc/self/fd/";

// Hugging Face and Ollama keep shared files under "blobs", and other caches
// mark their top folder.
bool IsInCache(const std::string& real_path) {
  for (std::string folder = FolderOf(real_path); folder != "/";
       folder = FolderOf(folder)) {
    if (NameOf(folder) == "blobs" || Exists(InFolder(folder, "CACHEDIR.TAG"))) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::Status CheckReplaceable(const std::string& path) {
  const auto refuse = [&](const auto&... reason) {
    return Invalid("cannot write ", Quoted(path), ", which ", reason...);
  };
  struct stat old = {};
  if (lstat(path.c_str(), &old) != 0) return absl::OkStatus();
  const bool is_link = S_ISLNK(old.st_mode);
  if (stat(path.c_str(), &old) != 0) return refuse("is a link to nothing");
  if (!S_ISREG(old.st_mode)) return refuse("is not a regular file");
  NARROWMM_ASSIGN_OR_RETURN(const std::string target, RealPath(path));
  if ((is_link && IsInCache(target)) || IsHubBlob(target)) {
    return refuse("leads into a shared cache, to ", Quoted(target));
  }
  // Renaming over it would need no permission, and root needs none at all.
  if ((old.st_mode & 0222) == 0 || access(path.c_str(), W_OK) != 0) {
    return refuse("is read-only");
  }
  return absl::OkStatus();
}

Draft::~Draft() {
  if (is_named_) unlink(name_.c_str());
}

absl::Status Draft::Start(const std::string& path) {
  path_ = path;
  NARROWMM_RETURN_IF_ERROR(CheckReplaceable(path));
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  NARROWMM_ASSIGN_OR_RETURN(target_, exists ? RealPath(path) : path);
  name_ = Beside(target_, absl::StrCat(".narrowmm-", std::random_device()()));

  if (access(kOwnDescriptors, X_OK) == 0) {
    file_ = OpenToWrite(FolderOf(target_).c_str(), kUnnamed);
  }
  if (!file_.is_open()) {
    file_ = OpenToWrite(name_.c_str(), O_CREAT | O_EXCL);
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
