#include "narrowmm/experts/input_rows.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {
namespace {

// `x` with change(matrix) for each matrix that it has, the floats first.
template <typename Change>
InputRows WithEach(InputRows x, Change change) {
  if (!x.quantized()) return InputRows(change(x.values));
  x.scales = change(x.scales);
  if (x.offsets.cols() != 0) x.offsets = change(x.offsets);
  x.codes = change(x.codes);
  return x;
}

template <typename T>
MatrixView<const T> GatherRows(MatrixView<const T> from, const int64_t* indices,
                               int64_t count, int64_t divisor,
                               std::byte*& memory) {
  const MatrixView<T> to(reinterpret_cast<T*>(memory), count, from.cols());
  for (int64_t r = 0; r < count; ++r) {
    std::copy_n(from.row(indices[r] / divisor), from.cols(), to.row(r));
  }
  memory += count * from.cols() * sizeof(T);
  return to;
}

FloatView GatherRows(FloatView from, const int64_t* indices, int64_t count,
                     int64_t divisor, std::byte* memory) {
  for (int64_t r = 0; r < count; ++r) {
    std::copy_n(from.row(indices[r] / divisor), from.row_bytes(),
                memory + r * from.row_bytes());
  }
  return from.Over(memory, count, from.cols(), from.cols());
}

}  // namespace

int64_t InputRows::MostBytes(int64_t rows, int64_t cols) {
  // Only in a row of under three values do the parameters outweigh the floats.
  return RoundUp(rows * Most(cols, 3) * int64_t{sizeof(float)}, kCacheLine);
}

InputRows InputRows::Rows(int64_t first, int64_t count) const {
  return WithEach(*this, [&](auto part) { return part.Rows(first, count); });
}

InputRows InputRows::Gather(const int64_t* indices, int64_t count,
                            int64_t divisor, std::byte* memory) const {
  return WithEach(*this, [&](auto part) {
    return GatherRows(part, indices, count, divisor, memory);
  });
}

}  // namespace narrowmm::internal
