#include "narrowmm/internal/os/paths.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "narrowmm/internal/os/descriptor.h"

namespace narrowmm::internal {

std::string FolderOf(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string NameOf(absl::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string InFolder(absl::string_view folder, absl::string_view name) {
  return absl::StrCat(absl::StripSuffix(folder, "/"), "/", name);
}

std::string Beside(absl::string_view path, absl::string_view name) {
  return absl::StrCat(path.substr(0, path.rfind('/') + 1), name);
}

std::optional<std::string> Downward(absl::string_view path) {
  if (absl::StartsWith(path, "/")) return std::nullopt;
  std::vector<absl::string_view> names;
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (name == "..") {
      if (names.empty()) return std::nullopt;
      names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.push_back(name);
    }
  }
  return names.empty() ? "." : absl::StrJoin(names, "/");
}

absl::StatusOr<std::string> RealPath(const std::string& path) {
  char real[PATH_MAX];
  if (realpath(path.c_str(), real) == nullptr) return Cannot("open", path);
  return std::string(real);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsFolder(const std::string& path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

bool IsPipeOrTerminal(const std::string& path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 &&
         (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode));
}

bool IsSameFile(const std::string& path, const std::string& other) {
  struct stat one = {};
  struct stat two = {};
  return stat(path.c_str(), &one) == 0 && stat(other.c_str(), &two) == 0 &&
         one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()),
                                                    closedir);
  if (entries == nullptr) return Cannot("list", folder);
  std::vector<std::string> names;
  errno = 0;
  for (const dirent* entry; (entry = readdir(entries.get())) != nullptr;
       errno = 0) {
    names.emplace_back(entry->d_name);
  }
  if (errno != 0) return Cannot("list", folder);
  return names;
}

absl::Status EnterFolder(const std::string& folder) {
  return chdir(folder.c_str()) == 0 ? absl::OkStatus()
                                    : Cannot("enter", folder);
}

bool IsHubBlob(absl::string_view path) {
  const std::string blobs = FolderOf(path);
  return NameOf(blobs) == "blobs" &&
         absl::StartsWith(NameOf(FolderOf(blobs)), "models--");
}

}  // namespace narrowmm::internal
