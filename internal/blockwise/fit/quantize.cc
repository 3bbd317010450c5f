#include "narrowmm/internal/blockwise/fit/quantize.h"

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/fit/importance.h"
#include "narrowmm/internal/blockwise/fit/staging.h"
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

  const auto fitter_for = [&](Range channels) {
    std::array<float, kPanelCols> is_wide = {};
    for (int64_t n = 0; n < Size(channels); ++n) {
      is_wide[n] = widths.IsWide(channels.begin + n) ? 1 : 0;
    }
    return [&, is_wide](Range run, const float* values, std::byte* to) {
      fit({values, Size(run), is_wide.data(),
           importance.empty() ? nullptr : scaled.view().data() + run.begin},
          packed.layout, to);
    };
  };
  NARROWMM_RETURN_IF_ERROR(FitEachPanel(call, weights, format.block,
                                        kCyclesPerWeight, packed, fitter_for));
  return packed;
}

}  // namespace narrowmm::internal
