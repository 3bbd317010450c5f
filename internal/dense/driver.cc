#include "narrowmm/internal/dense/driver.h"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/os/cpu.h"
#include "narrowmm/internal/runtime/float_mode.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

Product ProductOf(const DenseJob& job) {
  return {job.rows, job.cols, job.weights.view().stride, job.tiling};
}

Machine MachineOf(const Context* context) {
  return {Concurrency(context), CpuVendor(), CpuHas(feature::kAvx512),
          IsShared(context)};
}

// Runs the tasks of a plan.
class Driver {
 public:
  Driver(const Plan& plan, const Tiling& tiling, PackMicroPanel pack,
         ComputeTile compute)
      : plan_(plan), tiling_(tiling), pack_(pack), compute_(compute) {}

  absl::Status RunApart(Call& call) const {
    return call.RunPrepared(
        plan_.workers, plan_.worker_bytes, plan_.bands.count(),
        plan_.slices.count(),
        [&](std::byte* scratch, int64_t band) { PackBand(band, scratch); },
        [&](const std::byte* scratch, int64_t band, int64_t slice) {
          Multiply({band, slice}, scratch);
        });
  }

  absl::Status RunShared(Call& call) const {
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const packed,
                              call.Scratch(ScratchOf(plan_)));
    const int64_t most_micro_panels = MicroPanelsOf(plan_.tiles[0]).count();
    call.RunFirst(
        plan_.workers, plan_.tiles.count() * most_micro_panels,
        [&](int worker, int64_t i) {
          const int64_t tile = i / most_micro_panels;
          const EvenSplit micro_panels = MicroPanelsOf(plan_.tiles[tile]);
          if (i % most_micro_panels >= micro_panels.count()) return;
          Pack(plan_.tiles[tile], micro_panels, i % most_micro_panels,
               packed + tile * plan_.tile_bytes,
               packed + plan_.shared_bytes + worker * plan_.worker_bytes);
        });
    call.Run(plan_.workers, plan_.bands.count() * plan_.slices.count(),
             [&](int /*worker*/, int64_t i) {
               const MacroTile macro_tile = MacroTileAt(plan_, i);
               Multiply(macro_tile,
                        packed + plan_.bands[macro_tile.band].begin *
                                     plan_.tile_bytes);
             });
    return absl::OkStatus();
  }

 private:
  EvenSplit MicroPanelsOf(Range rows) const {
    // A small call would notice the divisions.
    if (Size(rows) <= tiling_.mr) return {Size(rows), 1};
    return internal::MicroPanelsOf(Size(rows), tiling_.mr);
  }

  void Pack(Range rows, const EvenSplit& micro_panels, int64_t index,
            std::byte* tile, std::byte* staging) const {
    const Range micro_panel = micro_panels[index];
    pack_({rows.begin + micro_panel.begin, rows.begin + micro_panel.end},
          tile + micro_panel.begin * tiling_.row_bytes +
              index * tiling_.micro_panel_bytes,
          staging);
  }

  void PackBand(int64_t band, std::byte* scratch) const {
    const Range tiles = plan_.bands[band];
    for (int64_t t = 0; t < Size(tiles); ++t) {
      const Range rows = plan_.tiles[tiles.begin + t];
      const EvenSplit micro_panels = MicroPanelsOf(rows);
      for (int64_t micro_panel = 0; micro_panel < micro_panels.count();
           ++micro_panel) {
        Pack(rows, micro_panels, micro_panel, scratch + t * plan_.tile_bytes,
             scratch + plan_.staging_offset);
      }
    }
  }

  // `packed` has the tiles of the macro-tile's band.
  void Multiply(MacroTile macro_tile, const std::byte* packed) const {
    const Range tiles = plan_.bands[macro_tile.band];
    const Range slice = plan_.slices[macro_tile.slice];
    const int turns = static_cast<int>(Size(tiles));
    const int share = kWholeShare / turns;
    for (int64_t col = slice.begin / kPanelCols * kPanelCols; col < slice.end;
         col += plan_.turn_cols) {
      const Range cols = Intersection({col, col + plan_.turn_cols}, slice);
      for (int turn = 0; turn < turns; ++turn) {
        const Range rows = plan_.tiles[tiles.begin + turn];
        compute_({packed + turn * plan_.tile_bytes, rows.begin,
                  static_cast<int>(Size(rows)), cols, turn, share,
                  plan_.streams});
      }
    }
  }

  const Plan& plan_;
  const Tiling& tiling_;
  PackMicroPanel pack_;
  ComputeTile compute_;
};

}  // namespace

absl::Status RunDense(Call& call, const DenseJob& job, PackMicroPanel pack,
                      ComputeTile compute) {
  if (job.rows == 0 || Size(job.cols) == 0) return absl::OkStatus();
  Product product = ProductOf(job);
  product.weights_are_cold = call.WeightsAreCold();
  const Plan plan = PlanProduct(product, MachineOf(call.context()));
  const Driver driver(plan, job.tiling, pack, compute);
  return plan.shared_bytes == 0 ? driver.RunApart(call)
                                : driver.RunShared(call);
}

absl::Status RunDense(Call& call, const DenseJob& job, const Output& output,
                      PackMicroPanel pack, ComputeTile compute) {
  if (output.activate == nullptr || output.conversions != nullptr) {
    return RunDense(call, job, pack, compute);
  }
  return RunDense(call, job, pack, [&](const Tile& tile) {
    compute(tile);
    auto* const y = reinterpret_cast<float*>(
        PlaceIn(output, tile.first_row, tile.cols.begin));
    output.activate(
        {tile.rows, Size(tile.cols), y, output.stride, y, output.stride});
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
  int64_t most = 0;
  for (const Tiling& tiling : tilings) {
    const DenseJob job = {weights, rows, {0, weights.rows()}, tiling};
    most = Most(most, MostScratch(ProductOf(job), MachineOf(context)));
  }
  return LentBytes(most);
}

absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::optional<ChannelRange> channels,
                                         const Tiling& tiling,
                                         const Context* context) {
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("x", rows, weights.cols()));
  NARROWMM_ASSIGN_OR_RETURN(const Range cols, CheckChannels(weights, channels));
  if (rows == 0 || Size(cols) == 0) return 0;
  return LentBytes(ScratchOf(PlanProduct(
      ProductOf({weights, rows, cols, tiling}), MachineOf(context))));
}

}  // namespace narrowmm::internal
