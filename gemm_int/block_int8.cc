#include "narrowmm/gemm_int/block_int8.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/fit_kernel.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/fit/quantize.h"
#include "narrowmm/internal/blockwise/multiply.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {

namespace {

using internal::Access;
using internal::BlockForm;

using internal::BlockWeights;

constexpr internal::BlockUnits kUnits = {
    internal::FindCodec<internal::Q8SymmetricCodec>, nullptr};

internal::BlockFormat ToBlockFormat(BlockInt8Format format) {
  return {8, format.has_offsets ? BlockForm::kOffset : BlockForm::kCentred,
          format.block};
}

template <typename X>
absl::Status Multiply(const X& x, const BlockInt8Weights& weights, OutputView y,
                      const BlockOptions& options, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  return MultiplyBlockwise(call, kUnits, x, Access::Packed(weights), y,
                           options);
}

template <typename T>
absl::StatusOr<BlockInt8Weights> QuantizeAny(MatrixView<const T> weights,
                                             const BlockInt8Packing& packing,
                                             Context* context) {
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            call.Choose<internal::BlockInt8FitKernels>());
  return Access::Wrap<BlockInt8Weights>(
      QuantizeWeights(call, {weights, packing.order},
                      ToBlockFormat(packing.format), kernels->fit));
}

}  // namespace

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::Quantize(
    MatrixView<const float> weights, BlockInt8Format format, Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::Quantize(
    MatrixView<const Float16> weights, BlockInt8Format format,
    Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::Quantize(
    MatrixView<const BFloat16> weights, BlockInt8Format format,
    Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::QuantizeWith(
    MatrixView<const float> weights, const BlockInt8Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::QuantizeWith(
    MatrixView<const Float16> weights, const BlockInt8Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::QuantizeWith(
    MatrixView<const BFloat16> weights, const BlockInt8Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::FromCodes(
    MatrixView<const int8_t> codes, BlockInt8Format format,
    MatrixView<const float> scales, MatrixView<const float> offsets) {
  return Access::Wrap<BlockInt8Weights>(
      BlockWeights::FromCodes(codes, ToBlockFormat(format), scales, offsets));
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::FromRows(
    int64_t rows, int64_t cols, BlockInt8Format format, RowReader read) {
  return Access::Wrap<BlockInt8Weights>(BlockWeights::FromRows(
      rows, cols, ToBlockFormat(format),
      [read](int64_t row, absl::Span<uint8_t> codes, absl::Span<float> scales,
             absl::Span<float> offsets) {
        read(row, {reinterpret_cast<int8_t*>(codes.data()), codes.size()},
             scales, offsets);
      }));
}

BlockInt8Format BlockInt8Weights::format() const {
  return {packed_.layout.block, packed_.layout.form == BlockForm::kOffset};
}

absl::Status BlockInt8Weights::Unpack(MatrixView<float> out,
                                      int64_t first_row) const {
  return packed_.Unpack(kUnits.plain, out, first_row);
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::Select(
    absl::Span<const int64_t> channels) const {
  return Access::Wrap<BlockInt8Weights>(packed_.Select(channels));
}

absl::Status MatMul(FloatView x, const BlockInt8Weights& weights, OutputView y,
                    const BlockOptions& options, Context* context) {
  return Multiply(x, weights, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x,
                    const BlockInt8Weights& weights, OutputView y,
                    const BlockOptions& options, Context* context) {
  return Multiply(x, weights, y, options, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const BlockInt8Weights& weights,
                                    const Context* context) {
  return BlockwiseScratchBytes(kUnits, Access::Packed(weights), rows, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const BlockInt8Weights& weights,
                                    const BlockOptions& options,
                                    const Context* context) {
  return BlockwiseScratchBytes(kUnits, Access::Packed(weights), rows, options,
                               context);
}

}  // namespace narrowmm
