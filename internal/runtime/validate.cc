#include "narrowmm/internal/runtime/validate.h"

#include <algorithm>
#include <cstdint>

#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 54;

bool ProductIsTooLarge(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kMaxElements;
}

bool IsEmpty(const Operand& m) { return m.rows == 0 || m.cols == 0; }

uintptr_t RowBegin(const Operand& m, int64_t row) {
  return m.address + row * m.stride * m.element_bytes;
}

uintptr_t RowEnd(const Operand& m, int64_t row) {
  return RowBegin(m, row) + m.cols * m.element_bytes;
}

// Whether any element of `m` has a byte in [begin, end).
bool Touches(const Operand& m, uintptr_t begin, uintptr_t end) {
  if (end <= m.address || begin >= RowEnd(m, m.rows - 1)) return false;
  // Of the rows that start before `end`, the last one reaches furthest.
  const auto row = static_cast<int64_t>((end - 1 - m.address) /
                                        (m.stride * m.element_bytes));
  return RowEnd(m, std::min(row, m.rows - 1)) > begin;
}

bool Overlap(const Operand& a, const Operand& b) {
  if (IsEmpty(a) || IsEmpty(b) ||
      !Touches(a, b.address, RowEnd(b, b.rows - 1))) {
    return false;
  }
  for (int64_t row = 0; row < b.rows; ++row) {
    if (Touches(a, RowBegin(b, row), RowEnd(b, row))) return true;
  }
  return false;
}

}  // namespace

absl::Status CheckSizes(const char* name, int64_t rows, int64_t cols) {
  if (rows < 0 || cols < 0) {
    return Invalid(name, " has a negative size: ", rows, "x", cols);
  }
  if (rows > kMaxDimension || cols > kMaxDimension ||
      ProductIsTooLarge(rows, cols)) {
    return Invalid(name, " is too large: ", rows, "x", cols);
  }
  return absl::OkStatus();
}

absl::Status CheckMatrixInFull(const Operand& m) {
  NARROWMM_RETURN_IF_ERROR(CheckSizes(m.name, m.rows, m.cols));
  if (m.stride < m.cols) {
    return Invalid(m.name, " has a stride of ", m.stride, ", less than its ",
                   m.cols, " columns");
  }
  if (ProductIsTooLarge(m.rows, m.stride)) {
    return Invalid(m.name, " is too large: ", m.rows, " rows with a stride of ",
                   m.stride);
  }
  if (IsEmpty(m)) return absl::OkStatus();
  if (m.address == 0) {
    return Invalid(m.name, " is ", m.rows, "x", m.cols, " but has null data");
  }
  if ((m.address & (m.element_bytes - 1)) != 0) {
    return Invalid(m.name, " is not aligned to its ", m.element_bytes,
                   "-byte elements");
  }
  return absl::OkStatus();
}

absl::Status WrongShape(const Operand& m, int64_t rows, int64_t cols) {
  return Invalid(m.name, " is ", m.rows, "x", m.cols, " but must be ", rows,
                 "x", cols);
}

absl::Status CheckOptional(const Operand& values, int64_t count,
                           const char* things) {
  if (values.cols == 0 || values.cols == count) return absl::OkStatus();
  return Invalid(values.name, " has ", values.cols, " values for ", count, " ",
                 things);
}

absl::StatusOr<int64_t> CountBlocks(int64_t cols, int64_t block) {
  if (block < 1 || block > kWholeRow) {
    return Invalid("a block of ", block, " values is out of range");
  }
  return block == kWholeRow ? 1 : (cols + block - 1) / block;
}

absl::Status CheckClamp(float min, float max) {
  if (min <= max) return absl::OkStatus();
  return Invalid("the clamp's min of ", min, " and max of ", max,
                 " are not in order");
}

absl::Status CheckDisjoint(const Operand& memory,
                           absl::Span<const Operand> others) {
  for (const Operand& other : others) {
    if (Overlap(memory, other)) {
      return Invalid(memory.name, " shares memory with ", other.name);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOperandsInFull(const Operand& output,
                                 absl::Span<const Operand> inputs) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrixInFull(output));
  for (const Operand& input : inputs) {
    NARROWMM_RETURN_IF_ERROR(CheckMatrixInFull(input));
  }
  return CheckDisjoint(output, inputs);
}

}  // namespace narrowmm::internal
