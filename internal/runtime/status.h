// Making and passing on errors.

#ifndef NARROWMM_INTERNAL_RUNTIME_STATUS_H_
#define NARROWMM_INTERNAL_RUNTIME_STATUS_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

#define NARROWMM_RETURN_IF_ERROR(...)                                     \
  do {                                                                    \
    if (absl::Status error_ = (__VA_ARGS__); !error_.ok()) return error_; \
  } while (false)

// Declares or assigns `target` from the absl::StatusOr that follows it.
#define NARROWMM_ASSIGN_OR_RETURN(target, ...) \
  NARROWMM_ASSIGN_VIA(NARROWMM_JOIN(result_, __LINE__), target, __VA_ARGS__)

#define NARROWMM_JOIN(a, b) NARROWMM_JOIN_EXPANDED(a, b)
#define NARROWMM_JOIN_EXPANDED(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define NARROWMM_ASSIGN_VIA(result, target, ...)       \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

namespace narrowmm::internal {

// Out of line, so that a check that passes costs a compare and a branch.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Text from a user, made safe for a one-line message. Controls, characters that
// hide or reorder text, and bytes that are not UTF-8 are escaped.
std::string Quoted(absl::string_view text);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_STATUS_H_
