#include "narrowmm/formats/matmul_nbits.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::Invalid;

absl::Status CheckLength(const char* name, size_t length, int64_t rows,
                         int64_t per_row) {
  int64_t needed = 0;
  if (!__builtin_mul_overflow(rows, per_row, &needed) &&
      length == static_cast<size_t>(needed)) {
    return absl::OkStatus();
  }
  return Invalid(name, " has ", length, " elements but must have ", rows, "x",
                 per_row);
}

uint8_t Nibble(const uint8_t* bytes, int64_t i) {
  return bytes[i / 2] >> i % 2 * 4 & 15;
}

}  // namespace

absl::StatusOr<Int4Weights> ImportMatMulNBits(const MatMulNBits& node) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckSizes("the weights", node.n, node.k));
  const int64_t block = node.block_size;
  if (block < 16 || block > kMaxDimension || (block & (block - 1)) != 0) {
    return Invalid("block_size is ", block, ", not a power of two from 16 up");
  }
  const int64_t blocks = CeilDiv(node.k, block);
  const int64_t row_bytes = blocks * block / 2;
  const bool packed_zeros = !node.packed_zero_points.empty();
  const bool float_zeros = !node.float_zero_points.empty();
  if (packed_zeros && float_zeros) {
    return Invalid("both kinds of zero point are given");
  }
  NARROWMM_RETURN_IF_ERROR(CheckLength("b", node.b.size(), node.n, row_bytes));
  NARROWMM_RETURN_IF_ERROR(
      CheckLength("scales", node.scales.size(), node.n, blocks));
  NARROWMM_RETURN_IF_ERROR(CheckLength("packed_zero_points",
                                       node.packed_zero_points.size(), node.n,
                                       packed_zeros ? CeilDiv(blocks, 2) : 0));
  NARROWMM_RETURN_IF_ERROR(CheckLength("float_zero_points",
                                       node.float_zero_points.size(), node.n,
                                       float_zeros ? blocks : 0));

  // A block longer than ours can be becomes several with the same parameters.
  const Int4Format format = {std::min<int64_t>(block, 512),
                             packed_zeros || float_zeros
                                 ? Int4Form::kZeroPoint
                                 : Int4Form::kSymmetric};
  const int repeat_bits = __builtin_ctzll(block / format.block);
  return Int4Weights::FromRows(
      node.n, node.k, format,
      [&](int64_t row, auto codes, auto scales, auto zeros) {
        const uint8_t* const bytes = &node.b[row * row_bytes];
        for (size_t i = 0; i < codes.size() / 2; ++i) {
          const uint8_t byte = bytes[i];
          codes[2 * i] = byte & 15;
          codes[2 * i + 1] = byte >> 4;
        }
        codes.back() = Nibble(bytes, node.k - 1);
        for (size_t i = 0; i < scales.size(); ++i) {
          const int64_t b = i >> repeat_bits;
          scales[i] = node.scales[row * blocks + b];
          if (packed_zeros) {
            zeros[i] =
                Nibble(&node.packed_zero_points[row * CeilDiv(blocks, 2)], b);
          }
          if (float_zeros) zeros[i] = node.float_zero_points[row * blocks + b];
        }
      });
}

}  // namespace narrowmm
