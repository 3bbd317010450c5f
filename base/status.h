// Making errors and passing them on, for the library and for its callers.

#ifndef NARROWMM_BASE_STATUS_H_
#define NARROWMM_BASE_STATUS_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

// Returns the absl::Status that it is given, unless that is OK.
#define NARROWMM_RETURN_IF_ERROR(...)                                     \
  do {                                                                    \
    if (absl::Status error_ = (__VA_ARGS__); !error_.ok()) return error_; \
  } while (false)

// Declares or assigns `target` from the absl::StatusOr that follows it, or else
// returns that one's error.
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

namespace narrowmm {

// An InvalidArgument error whose message is the pieces, joined by absl::StrCat.
// It is out of line, so that a check that passes costs a compare and a branch.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Text from a user or a file, such as a tensor's name, in quotes and safe for a
// one-line message. Controls, characters that hide or reorder text, and bytes
// that are not UTF-8 are escaped.
std::string Quoted(absl::string_view text);

// The same result, but an error's message starts with `subject` and a colon.
inline absl::Status About(absl::string_view subject,
                          const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> About(absl::string_view subject, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return About(subject, result.status());
}

}  // namespace narrowmm

#endif  // NARROWMM_BASE_STATUS_H_
