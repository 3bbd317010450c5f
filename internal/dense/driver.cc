#include "narrowmm/internal/dense/driver.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "narrowmm/internal/runtime/cpu.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

Plan PlanJob(const DenseJob& job, const Context* context) {
  return PlanProduct(
      {job.rows, job.cols, job.weights.view().stride, job.tiling},
      {Concurrency(context), CpuVendor(), CpuHas(feature::kAvx512)});
}

void PackBand(const Plan& plan, int64_t band, std::byte* scratch,
              PackTile pack) {
  const Range tiles = plan.bands[band];
  for (int64_t t = 0; t < Size(tiles); ++t) {
    pack(plan.tiles[tiles.begin + t], scratch + t * plan.tile_bytes,
         scratch + plan.staging_offset);
  }
}

void MultiplyBand(const Plan& plan, int64_t band, Range slice,
                  const std::byte* scratch, ComputeTile compute) {
  const Range tiles = plan.bands[band];
  const int turns = static_cast<int>(Size(tiles));
  const int share = kWholeShare / turns;
  for (int64_t col = slice.begin / kPanelCols * kPanelCols; col < slice.end;
       col += plan.turn_cols) {
    const Range cols = Intersection({col, col + plan.turn_cols}, slice);
    for (int turn = 0; turn < turns; ++turn) {
      const Range rows = plan.tiles[tiles.begin + turn];
      compute({scratch + turn * plan.tile_bytes, rows.begin,
               static_cast<int>(Size(rows)), cols, turn, share, plan.streams});
    }
  }
}

// A band is whole tiles, so with fewer rows or a smaller tiling it can be a
// tile larger.
size_t MostScratch(const Plan& plan) {
  const int64_t spare = plan.bands.count() == 1 ? 0 : plan.tile_bytes;
  return Call::PreparedBytes(plan.workers, plan.worker_bytes + spare);
}

}  // namespace

absl::Status RunDense(Call& call, const DenseJob& job, PackTile pack,
                      ComputeTile compute) {
  if (job.rows == 0 || Size(job.cols) == 0) return absl::OkStatus();
  const Plan plan = PlanJob(job, call.context());
  return call.RunPrepared(
      plan.workers, plan.worker_bytes, plan.bands.count(), plan.slices.count(),
      [&](std::byte* scratch, int64_t band) {
        PackBand(plan, band, scratch, pack);
      },
      [&](const std::byte* scratch, int64_t band, int64_t slice) {
        MultiplyBand(plan, band, SliceCols(plan, slice), scratch, compute);
      });
}

absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::initializer_list<Tiling> tilings,
                                         const Context* context) {
  // The count of workers must round as the call's does.
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("x", rows, weights.cols()));
  if (rows == 0 || weights.rows() == 0) return 0;
  size_t most = 0;
  for (const Tiling& tiling : tilings) {
    const DenseJob job = {weights, rows, {0, weights.rows()}, tiling};
    most = std::max(most, MostScratch(PlanJob(job, context)));
  }
  return WithAlignmentSlack(most);
}

}  // namespace narrowmm::internal
