#ifndef NARROWMM_EXPERTS_INPUT_ROWS_H_
#define NARROWMM_EXPERTS_INPUT_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/quantize/activations.h"

namespace narrowmm::internal {

// The x of a mixture: `values`, or else the parts of QuantizedActivations.
struct InputRows {
  // What Gather writes, for blocks that a product takes.
  static int64_t MostBytes(int64_t rows, int64_t cols);

  explicit InputRows(FloatView x) : values(x) {}
  explicit InputRows(const QuantizedActivations& x)
      : block(x.format().block),
        codes(x.codes()),
        scales(x.scales()),
        offsets(x.offsets()) {}

  bool quantized() const { return block != 0; }
  int64_t rows() const { return quantized() ? codes.rows() : values.rows(); }
  int64_t cols() const { return quantized() ? codes.cols() : values.cols(); }

  InputRows Rows(int64_t first, int64_t count) const;

  // Copies row indices[i] / divisor to `memory`, for each i below `count`.
  InputRows Gather(const int64_t* indices, int64_t count, int64_t divisor,
                   std::byte* memory) const;

  FloatView values;
  int64_t block = 0;
  MatrixView<const int8_t> codes;
  MatrixView<const float> scales;
  MatrixView<const float> offsets;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_EXPERTS_INPUT_ROWS_H_
