// Errors that say which file or tensor they are about.

#ifndef NARROWMM_FORMATS_WHERE_H_
#define NARROWMM_FORMATS_WHERE_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

template <typename Result>
auto InFile(const std::string& path, Result&& result) {
  return About(Quoted(path), std::forward<Result>(result));
}

template <typename Result>
auto InTensor(const std::string& name, Result&& result) {
  return About("tensor " + Quoted(name), std::forward<Result>(result));
}

// For `bytes` that are not what was `wanted`.
inline absl::Status UnknownFormat(
    absl::string_view bytes,
    absl::string_view wanted =
        "a safetensors, GGUF or npy file, or an index in UTF-8") {
  if (absl::StartsWith(bytes, "version https://git-lfs")) {
    return Invalid(
        "this is only Git LFS's pointer to the file; `git lfs pull` fetches "
        "it");
  }
  return Invalid("not ", wanted, "; it begins with ",
                 Quoted(bytes.substr(0, 8)));
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_WHERE_H_
