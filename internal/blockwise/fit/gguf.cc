#include "narrowmm/internal/blockwise/fit/gguf.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/fit/gguf_kernel.h"
#include "narrowmm/internal/blockwise/fit/importance.h"
#include "narrowmm/internal/blockwise/fit/staging.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm::internal {
namespace {

Levels LevelsOf(const Codec& codec) {
  const int* const table = codec.table;
  if (table == nullptr) {
    const int least = -codec.layout.centre;
    const int most = least + (1 << codec.layout.code_bits) - 1;
    return {static_cast<float>(least), static_cast<float>(most), {}, {}};
  }
  int order[kTableSize];
  std::iota(order, order + kTableSize, 0);
  std::sort(order, order + kTableSize, [&](int a, int b) {
    return table[a] != table[b] ? table[a] < table[b] : a < b;
  });
  Levels levels = {};
  for (int i = 0; i < kTableSize; ++i) {
    levels.values[i] = static_cast<float>(table[order[i]]);
    levels.codes[i] = static_cast<float>(order[i]);
  }
  levels.least = levels.values[0];
  levels.most = levels.values[kTableSize - 1];
  return levels;
}

// Weights that lie near an end of the range of the type's scales are brought
// just under 2^11 by a power of two, which the header then carries. NVFP4's
// range is so short that all weights do.
float CommonScale(const Codec& codec, float largest) {
  const bool fits = codec.steps.meaning != ScaleSteps::kE4M3 &&
                    largest >= 0x1p-6f && largest <= 0x1p15f;
  if (fits || largest == 0) return 1;
  return std::ldexp(1.0f, std::max(std::ilogb(largest) - 10, -126));
}

}  // namespace

absl::StatusOr<BlockWeights> QuantizeToCodec(CodecFinder codec, PackedType type,
                                             const SourceWeights& weights,
                                             absl::Span<const float> importance,
                                             Context* context) {
  constexpr double kCyclesPerWeight = 30;
  Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels, call.Choose<GgufFitKernels>());
  const Codec& found = codec(Isa::kBaseline);
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  const int64_t superblock = found.layout.superblock;
  if (cols % superblock != 0) {
    return Invalid("the weights have rows of ", cols,
                   " values, which are not whole blocks of ", superblock);
  }
  NARROWMM_ASSIGN_OR_RETURN(const float largest, weights.Check(0x1p120f));
  NARROWMM_RETURN_IF_ERROR(CheckImportance(importance, cols));
  const float scale = CommonScale(found, largest);
  NARROWMM_ASSIGN_OR_RETURN(
      BlockWeights packed,
      BlockWeights::AllocateFor(codec, type, rows, cols, scale));
  if (weights.empty()) return packed;

  NARROWMM_ASSIGN_OR_RETURN(auto scaled, OwnedMatrix<float>::Allocate(1, cols));
  std::fill_n(scaled.view().data(), cols, 1);
  ScaleWithinBlocks(importance, found.layout.block, scaled.view().data());

  const Levels levels = LevelsOf(found);
  const auto fit = [&](Range run, float* values, std::byte* to) {
    for (int64_t i = 0; i < Size(run) * kPanelCols; ++i) values[i] /= scale;
    kernels->fit(found, levels, values, scaled.view().data() + run.begin, to);
  };
  NARROWMM_RETURN_IF_ERROR(
      FitEachPanel(call, weights, superblock, kCyclesPerWeight, packed,
                   [&](Range /*channels*/) { return fit; }));
  return packed;
}

}  // namespace narrowmm::internal
