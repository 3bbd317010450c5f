#include <cstdint>

#include "narrowmm/benchmarks/dense.h"
#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/gemm_int/gemm_int.h"

namespace narrowmm::bench {
namespace {

// Gaussian values then reach the ends of int16, so sums may pass 32 bits.
constexpr Quantization kFullRange = Quantization::FromMultiplier(8192);

absl::StatusOr<Int16Weights> PackFullRange(MatrixView<const float> weights) {
  const auto codes = SharedMatrix<int16_t>(weights.rows(), weights.cols());
  NARROWMM_RETURN_IF_ERROR(Quantize(weights, kFullRange, codes->view()));
  return Int16Weights::FromCodes(codes->view(), {kFullRange.scale()});
}

template <int kBlock>
absl::StatusOr<BlockInt8Weights> PackBlocks(MatrixView<const float> weights) {
  NARROWMM_ASSIGN_OR_RETURN(const auto blocks,
                            QuantizedActivations::Quantize(weights, {kBlock}));
  return BlockInt8Weights::FromCodes(blocks.codes(), {kBlock}, blocks.scales());
}

}  // namespace

void AddJobs() {
  AddDenseJobs("int8_b32", Limit::kExactByteProducts, PackBlocks<32>,
               BlockOptions());
  AddDenseJobs("int8_b16", Limit::kExactByteProducts, PackBlocks<16>,
               BlockOptions());
  AddDenseJobs(
      "int8", Limit::kExactByteProducts,
      [](MatrixView<const float> weights) {
        return Int8Weights::Quantize(weights);
      },
      IntOptions());
  AddDenseJobs(
      "int16", Limit::kShortProducts,
      [](MatrixView<const float> weights) {
        return Int16Weights::Quantize(weights);
      },
      IntOptions());
  AddDenseJobs("int16_full_range", Limit::kShortProducts, PackFullRange,
               IntOptions{{}, {}, kFullRange});
}

}  // namespace narrowmm::bench
