// Checks on the matrices that callers pass.

#ifndef NARROWMM_INTERNAL_RUNTIME_VALIDATE_H_
#define NARROWMM_INTERNAL_RUNTIME_VALIDATE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/typed_view.h"

namespace narrowmm::internal {

// A matrix of any element type, with the name that errors call it by.
struct Operand {
  template <typename T>
  Operand(const char* operand_name, MatrixView<T> view)
      : name(operand_name),
        address(reinterpret_cast<uintptr_t>(view.data())),
        rows(view.rows()),
        cols(view.cols()),
        stride(view.stride()),
        element_bytes(sizeof(T)) {}

  template <typename View, typename Byte>
  Operand(const char* operand_name, const TypedView<View, Byte>& view)
      : name(operand_name),
        address(reinterpret_cast<uintptr_t>(view.data())),
        rows(view.rows()),
        cols(view.cols()),
        stride(view.stride()),
        element_bytes(ElementBytes(view.type())) {}

  template <typename T>
  Operand(const char* operand_name, absl::Span<T> row)
      : Operand(operand_name, MatrixView<T>(row.data(), 1,
                                            static_cast<int64_t>(row.size()))) {
  }

  Operand(const char* operand_name, absl::string_view bytes)
      : Operand(operand_name, absl::MakeSpan(bytes.data(), bytes.size())) {}

  const char* name;
  uintptr_t address;
  int64_t rows;
  int64_t cols;
  int64_t stride;
  int64_t element_bytes;
};

// Checks the sizes of a matrix that is not in memory yet. Once they pass, their
// product with a small factor, padding included, cannot overflow.
absl::Status CheckSizes(const char* name, int64_t rows, int64_t cols);

// The checks below in full. They come inline first, for the usual case, because
// a small call would otherwise spend a third of its time on them.
absl::Status CheckMatrixInFull(const Operand& matrix);
absl::Status CheckOperandsInFull(const Operand& output,
                                 absl::Span<const Operand> inputs);
absl::Status WrongShape(const Operand& matrix, int64_t rows, int64_t cols);

inline bool IsPlain(const Operand& m) {
  constexpr uint64_t kSurelySmall = uint64_t{1} << 27;
  return static_cast<uint64_t>(m.rows | m.cols | m.stride) < kSurelySmall &&
         m.stride >= m.cols && (m.address != 0 || m.cols == 0) &&
         (m.address & (m.element_bytes - 1)) == 0;
}

// Checks the sizes, the stride and the pointer.
inline absl::Status CheckMatrix(const Operand& m) {
  return IsPlain(m) ? absl::OkStatus() : CheckMatrixInFull(m);
}

// CheckMatrix, and that the sizes are these.
inline absl::Status CheckShape(const Operand& m, int64_t rows, int64_t cols) {
  return m.rows == rows && m.cols == cols ? CheckMatrix(m)
                                          : WrongShape(m, rows, cols);
}

// Checks that `values` is empty or has one value for each of `count` `things`.
absl::Status CheckOptional(const Operand& values, int64_t count,
                           const char* things);

// How many blocks of `block` values a row has. kWholeRow always gives one.
absl::StatusOr<int64_t> CountBlocks(int64_t cols, int64_t block);

absl::Status CheckClamp(float min, float max);

// Checks that `memory` shares no element with `others`, which are sound.
absl::Status CheckDisjoint(const Operand& memory,
                           absl::Span<const Operand> others);

// CheckMatrix on each, and that the output shares no element with an input.
template <size_t kCount>
[[gnu::always_inline]] inline absl::Status CheckOperands(
    const Operand& output, const Operand (&inputs)[kCount]) {
  const auto ends_before = [](const Operand& a, const Operand& b) {
    return a.address + a.rows * a.stride * a.element_bytes <= b.address;
  };
  bool plain = IsPlain(output);
  for (const Operand& input : inputs) {
    plain = plain && IsPlain(input) &&
            (ends_before(output, input) || ends_before(input, output));
  }
  return plain ? absl::OkStatus() : CheckOperandsInFull(output, inputs);
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_RUNTIME_VALIDATE_H_
