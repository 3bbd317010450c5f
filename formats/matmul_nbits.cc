#include "narrowmm/formats/matmul_nbits.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;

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

// An input that is f32 or fp16.
struct Parameters {
  bool empty() const { return floats.empty() && halves.empty(); }
  float operator[](int64_t i) const {
    return halves.empty() ? floats[i] : ToFloat(halves[i]);
  }

  absl::Status Check(const char* name, int64_t rows, int64_t per_row) const {
    if (!floats.empty() && !halves.empty()) {
      return Invalid(name, " is given both as f32 and as fp16");
    }
    return CheckLength(name, floats.size() + halves.size(), rows, per_row);
  }

  absl::Span<const float> floats;
  absl::Span<const Float16> halves;
};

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
  const Parameters all_scales = {node.scales, node.half_scales};
  const Parameters all_zeros = {node.float_zero_points, node.half_zero_points};
  const bool float_zeros = !all_zeros.empty();
  if (packed_zeros && float_zeros) {
    return Invalid("both kinds of zero point are given");
  }
  NARROWMM_RETURN_IF_ERROR(CheckLength("b", node.b.size(), node.n, row_bytes));
  NARROWMM_RETURN_IF_ERROR(all_scales.Check("scales", node.n, blocks));
  NARROWMM_RETURN_IF_ERROR(CheckLength("packed_zero_points",
                                       node.packed_zero_points.size(), node.n,
                                       packed_zeros ? CeilDiv(blocks, 2) : 0));
  NARROWMM_RETURN_IF_ERROR(
      all_zeros.Check("float_zero_points", node.n, float_zeros ? blocks : 0));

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
          scales[i] = all_scales[row * blocks + b];
          if (packed_zeros) {
            zeros[i] =
                Nibble(&node.packed_zero_points[row * CeilDiv(blocks, 2)], b);
          }
          if (float_zeros) zeros[i] = all_zeros[row * blocks + b];
        }
      });
}

}  // namespace narrowmm
