#include "narrowmm/internal/blockwise/fit/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/fit/importance.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm::internal {
namespace {

// Which rows have f32 parameters. If any has, all are stored as f32, but the
// others keep the values that fp16 gives them.
class Widths {
 public:
  Widths(const SourceWeights& weights, float largest, int code_bits)
      : weights_(weights),
        all_(largest != 0 && (largest < 0x1p-11f || largest > 0x1p15f)),
        // Below this, a row's largest scale is under 16 steps of fp16.
        faint_(std::ldexp(0x1p-20f, code_bits - 1)) {}

  bool IsWide(int64_t row) const {
    return all_ || weights_.IsFaint(row, faint_);
  }

  int StoredBytes() const {
    for (int64_t row = 0; row < weights_.rows() && !weights_.empty(); ++row) {
      if (IsWide(row)) return 4;
    }
    return 2;
  }

 private:
  const SourceWeights& weights_;
  bool all_;
  float faint_;
};

}  // namespace

absl::StatusOr<BlockWeights> QuantizeWeights(
    Call& call, const SourceWeights& weights, BlockFormat format, FitBlock fit,
    absl::Span<const float> importance) {
  constexpr double kCyclesPerWeight = 5;
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  NARROWMM_ASSIGN_OR_RETURN(const float largest, weights.Check(0x1p120f));
  NARROWMM_RETURN_IF_ERROR(CheckImportance(importance, cols));
  const Widths widths(weights, largest, format.code_bits);
  const int bytes = widths.StoredBytes();
  NARROWMM_ASSIGN_OR_RETURN(
      BlockWeights packed,
      BlockWeights::Allocate(rows, cols, format, bytes,
                             format.form == BlockForm::kOffset ? bytes : 2));
  if (weights.empty()) return packed;

  NARROWMM_ASSIGN_OR_RETURN(auto scaled, OwnedMatrix<float>::Allocate(
                                             1, importance.empty() ? 0 : cols));
  ScaleWithinBlocks(importance, format.block, scaled.view().data());

  const int workers =
      call.Workers(static_cast<double>(rows * cols) * kCyclesPerWeight);
  const int64_t staged = Least(format.block, cols) * kPanelCols;
  NARROWMM_ASSIGN_OR_RETURN(auto staging,
                            OwnedMatrix<float>::Allocate(workers, staged));
  call.Run(workers, packed.panels.count(), [&](int worker, int64_t panel) {
    const Range channels = {panel * kPanelCols,
                            Least((panel + 1) * kPanelCols, rows)};
    float is_wide[kPanelCols] = {};
    for (int64_t n = 0; n < Size(channels); ++n) {
      is_wide[n] = widths.IsWide(channels.begin + n) ? 1 : 0;
    }
    float* const block = staging.view().row(worker);
    if (Size(channels) < kPanelCols) std::fill_n(block, staged, 0);
    for (int64_t k = 0; k < cols; k += format.block) {
      const int64_t size = Least(format.block, cols - k);
      weights.Read(channels, {k, k + size}, block, 1, kPanelCols);
      fit({block, size, is_wide,
           importance.empty() ? nullptr : scaled.view().data() + k},
          packed.layout,
          packed.panels.MutablePanelOf(channels.begin) +
              PanelBytes(packed.layout, k));
    }
  });
  return packed;
}

}  // namespace narrowmm::internal
