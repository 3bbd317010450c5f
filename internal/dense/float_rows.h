// Activations as f32, whichever type the caller has them in.

#ifndef NARROWMM_INTERNAL_DENSE_FLOAT_ROWS_H_
#define NARROWMM_INTERNAL_DENSE_FLOAT_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/typed_view.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

inline FloatRows RowsOf(FloatView x, Range rows) {
  return {x.row(rows.begin), x.type(), Size(rows), x.cols(),
          x.empty() ? 0 : x.stride()};
}

// `count` values from the start of that row on: where they lie if they are f32,
// and otherwise widened in `staging`.
inline const float* FloatsOf(const QuantizeKernels& kernels, const FloatView& x,
                             int64_t row, int64_t count, float* staging) {
  if (x.type() == ElementType::kF32) {
    return reinterpret_cast<const float*>(x.row(row));
  }
  kernels.rows[static_cast<int>(x.type())].widen(
      {1, count, staging, 0, const_cast<std::byte*>(x.row(row)), 0}, {});
  return staging;
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_FLOAT_ROWS_H_
