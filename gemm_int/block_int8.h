// y = x * W^T for int8 weights with parameters per block along K. They also
// hold, without loss and at about their own size, the types of quantized models
// that Int4Weights cannot: see formats/dense_weights.h.

#ifndef NARROWMM_GEMM_INT_BLOCK_INT8_H_
#define NARROWMM_GEMM_INT_BLOCK_INT8_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/access.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// A code q stands for s * q, or with offsets for s * q + m.
struct BlockInt8Format {
  // 16 or 32. A row's last block may be short.
  int64_t block = 32;
  bool has_offsets = false;
};

struct BlockInt8Packing {
  BlockInt8Format format = {};
  WeightOrder order = WeightOrder::kNByK;
};

// An N x K matrix of packed weights. Each member does what that of Int4Weights
// in int4_block/int4_block.h does.
class BlockInt8Weights {
 public:
  using Options = BlockOptions;  // What its MatMul takes.

  using RowReader = absl::FunctionRef<void(
      int64_t row, absl::Span<int8_t> codes, absl::Span<float> scales,
      absl::Span<float> offsets)>;

  // The ends of each block become -127 and 127, with no search. A row needs f32
  // parameters if it stays below 2^-13.
  static absl::StatusOr<BlockInt8Weights> Quantize(
      MatrixView<const float> weights, BlockInt8Format format = {},
      Context* context = nullptr);
  static absl::StatusOr<BlockInt8Weights> Quantize(
      MatrixView<const Float16> weights, BlockInt8Format format = {},
      Context* context = nullptr);
  static absl::StatusOr<BlockInt8Weights> Quantize(
      MatrixView<const BFloat16> weights, BlockInt8Format format = {},
      Context* context = nullptr);
  static absl::StatusOr<BlockInt8Weights> QuantizeWith(
      MatrixView<const float> weights, const BlockInt8Packing& packing,
      Context* context = nullptr);
  static absl::StatusOr<BlockInt8Weights> QuantizeWith(
      MatrixView<const Float16> weights, const BlockInt8Packing& packing,
      Context* context = nullptr);
  static absl::StatusOr<BlockInt8Weights> QuantizeWith(
      MatrixView<const BFloat16> weights, const BlockInt8Packing& packing,
      Context* context = nullptr);

  static absl::StatusOr<BlockInt8Weights> FromCodes(
      MatrixView<const int8_t> codes, BlockInt8Format format,
      MatrixView<const float> scales, MatrixView<const float> offsets = {});
  static absl::StatusOr<BlockInt8Weights> FromRows(int64_t rows, int64_t cols,
                                                   BlockInt8Format format,
                                                   RowReader read);
  static absl::StatusOr<BlockInt8Weights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  BlockInt8Weights() = default;

  BlockInt8Format format() const;
  int64_t rows() const { return packed_.panels.rows(); }
  int64_t cols() const { return packed_.panels.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.panels.bytes();
  }

  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  absl::StatusOr<BlockInt8Weights> Select(
      absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit BlockInt8Weights(internal::BlockWeights packed)
      : packed_(std::move(packed)) {}

  internal::BlockWeights packed_;
};

// These too have the contracts of those for Int4Weights.
absl::Status MatMul(FloatView x, const BlockInt8Weights& weights, OutputView y,
                    const BlockOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(const QuantizedActivations& x,
                    const BlockInt8Weights& weights, OutputView y,
                    const BlockOptions& options = {},
                    Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const BlockInt8Weights& weights,
                                    const Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const BlockInt8Weights& weights,
                                    const BlockOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_INT_BLOCK_INT8_H_
