// The weights of ONNX Runtime's MatMulNBits operator, with bits = 4.

#ifndef NARROWMM_FORMATS_MATMUL_NBITS_H_
#define NARROWMM_FORMATS_MATMUL_NBITS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/int4_block/int4_block.h"

namespace narrowmm {

// The operator's attributes and constant inputs. A row has ceil(k / block_size)
// blocks. Nodes with a g_idx input cannot be imported.
struct MatMulNBits {
  int64_t n = 0;
  int64_t k = 0;
  int64_t block_size = 0;          // A power of two from 16 up.
  absl::Span<const uint8_t> b;     // n x blocks x block_size / 2.
  absl::Span<const float> scales;  // n x blocks.
  // At most one of these. With neither, the zero point is 8.
  absl::Span<const uint8_t> packed_zero_points;  // n x ceil(blocks / 2).
  absl::Span<const float> float_zero_points;     // n x blocks.
  // For a node whose type is fp16, these take the place of the two of f32.
  absl::Span<const Float16> half_scales = {};
  absl::Span<const Float16> half_zero_points = {};
};

// Loses nothing. The result does not refer to the buffers.
absl::StatusOr<Int4Weights> ImportMatMulNBits(const MatMulNBits& node);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_MATMUL_NBITS_H_
