#include "narrowmm/formats/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "narrowmm/formats/descriptor.h"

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

bool IsHubBlob(absl::string_view path) {
  const std::string blobs = FolderOf(path);
  return NameOf(blobs) == "blobs" &&
         absl::StartsWith(NameOf(FolderOf(blobs)), "models--");
}

}  // namespace narrowmm::internal
