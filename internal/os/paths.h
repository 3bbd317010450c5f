// Paths as strings. libstdc++'s std::filesystem ends the program, or corrupts
// its heap, if an allocation fails.

#ifndef NARROWMM_INTERNAL_OS_PATHS_H_
#define NARROWMM_INTERNAL_OS_PATHS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace narrowmm::internal {

// Of "a/b/c", "a/b" and "c". A path with no slash lies in ".".
std::string FolderOf(absl::string_view path);
std::string NameOf(absl::string_view path);

std::string InFolder(absl::string_view folder, absl::string_view name);
// The path of `name` in the folder of `path`.
std::string Beside(absl::string_view path, absl::string_view name);

// Without "." and "..", unless it is absolute or leads above where it starts.
std::optional<std::string> Downward(absl::string_view path);

// Absolute, and with no links.
absl::StatusOr<std::string> RealPath(const std::string& path);

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
bool IsPipeOrTerminal(const std::string& path);
// Whether both exist and are one file, under whatever names.
bool IsSameFile(const std::string& path, const std::string& other);

// In no particular order.
absl::StatusOr<std::vector<std::string>> NamesIn(const std::string& folder);

// Makes it the process's working folder.
absl::Status EnterFolder(const std::string& folder);

// Whether a real path is models--NAME/blobs/HASH in Hugging Face's cache.
bool IsHubBlob(absl::string_view path);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_OS_PATHS_H_
