// What every function of the C interface does on the way in and out.

#ifndef NARROWMM_C_BOUNDARY_H_
#define NARROWMM_C_BOUNDARY_H_

#include <cstddef>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/status.h"
#include "narrowmm/c/narrowmm.h"

namespace narrowmm::c {

inline constexpr char kOutOfMemory[] = "cannot allocate enough memory";

// Keeps the message for narrowmm_last_error, and never throws.
narrowmm_status Fail(absl::StatusCode code, absl::string_view message);

// Runs `body`, which returns an absl::Status.
template <typename Body>
narrowmm_status Guard(const Body& body) noexcept {
  try {
    const absl::Status status = body();
    return status.ok() ? NARROWMM_OK : Fail(status.code(), status.message());
  } catch (const std::bad_alloc&) {
    return Fail(absl::StatusCode::kResourceExhausted, kOutOfMemory);
  } catch (...) {
    return Fail(absl::StatusCode::kUnknown, "an exception ended the call");
  }
}

template <typename T>
absl::Status NotNull(const char* name, const T* pointer) {
  return pointer != nullptr ? absl::OkStatus() : Invalid(name, " is null");
}

// Guard, for a `body` that returns a value to store.
template <typename T, typename Body>
narrowmm_status Store(const char* name, T* out, const Body& body) noexcept {
  return Guard([&]() -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull(name, out));
    NARROWMM_ASSIGN_OR_RETURN(*out, body());
    return absl::OkStatus();
  });
}

// Guard, for a `body` that returns what a new handle is to hold.
template <typename Handle, typename Body>
narrowmm_status Create(Handle** out, const Body& body) noexcept {
  if (out != nullptr) *out = nullptr;
  return Store("the place for the handle", out,
               [&]() -> absl::StatusOr<Handle*> {
                 NARROWMM_ASSIGN_OR_RETURN(auto value, body());
                 // Guard catches what this throws.
                 // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
                 return new Handle{std::move(value)};
               });
}

// Copies as much of an options struct as both sides know.
absl::Status CopyOptions(const void* given, size_t first_size, void* known,
                         size_t known_size);

// `first_size` is that of the struct in the first release that had it.
template <typename Options>
absl::StatusOr<Options> ReadOptions(const Options* given,
                                    size_t first_size = sizeof(Options)) {
  Options known = {};
  NARROWMM_RETURN_IF_ERROR(
      CopyOptions(given, first_size, &known, sizeof(known)));
  return known;
}

template <typename T>
T ValueOr(const T* value, T otherwise) {
  return value != nullptr ? *value : otherwise;
}

template <typename T>
absl::StatusOr<absl::Span<T>> SpanOf(const char* name, T* data, size_t count) {
  if (count != 0) NARROWMM_RETURN_IF_ERROR(NotNull(name, data));
  if (count > PTRDIFF_MAX / sizeof(T)) {
    return Invalid(name, " cannot have ", count, " elements");
  }
  return absl::Span<T>(data, count);
}

inline absl::StatusOr<absl::string_view> TextOf(narrowmm_bytes bytes) {
  NARROWMM_ASSIGN_OR_RETURN(
      const auto span,
      SpanOf("the data", static_cast<const char*>(bytes.data), bytes.size));
  return absl::string_view(span.data(), span.size());
}

inline narrowmm_bytes BytesOf(absl::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace narrowmm::c

#endif  // NARROWMM_C_BOUNDARY_H_
