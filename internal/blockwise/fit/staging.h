// The loop that hands weights to a kernel that quantizes them.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_STAGING_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_STAGING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/internal/dense/source_weights.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/owned_matrix.h"

namespace narrowmm::internal {

// For each panel, fitter_for(channels) gives a function fit(cols, values, to),
// which is called for each `step` columns. `values` has a row of kPanelCols for
// each of `cols`, padded with zeros, and `to` is their place in `packed`.
template <typename FitterFor>
absl::Status FitEachPanel(Call& call, const SourceWeights& weights,
                          int64_t step, double cycles_per_weight,
                          BlockWeights& packed, FitterFor fitter_for) {
  const int64_t rows = weights.rows();
  const int64_t cols = weights.cols();
  const int workers =
      call.Workers(static_cast<double>(rows * cols) * cycles_per_weight);
  const int64_t staged = Least(step, cols) * kPanelCols;
  NARROWMM_ASSIGN_OR_RETURN(auto staging,
                            OwnedMatrix<float>::Allocate(workers, staged));
  call.Run(workers, packed.panels.count(), [&](int worker, int64_t panel) {
    const Range channels = {panel * kPanelCols,
                            Least((panel + 1) * kPanelCols, rows)};
    const auto fit = fitter_for(channels);
    float* const values = staging.view().row(worker);
    if (Size(channels) < kPanelCols) std::fill_n(values, staged, 0);
    for (int64_t k = 0; k < cols; k += step) {
      const Range run = {k, k + Least(step, cols - k)};
      weights.Read(channels, run, values, 1, kPanelCols);
      fit(run, values,
          packed.panels.MutablePanelOf(channels.begin) +
              PanelBytes(packed.layout, k));
    }
  });
  return absl::OkStatus();
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_STAGING_H_
