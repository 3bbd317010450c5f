#include "narrowmm/internal/dense/plan.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {
namespace {

// A band of packed activations stays in L2 while the weights stream past it.
constexpr int64_t kBandBytes = int64_t{384} << 10;
// But it has enough rows that streaming the weights from DRAM keeps up.
constexpr int64_t kLeastBandRows = 64;
// With small weights, a band may as well fit in L1.
constexpr int64_t kSmallBandBytes = int64_t{24} << 10;
// The weights of one turn, which stay in L1.
constexpr int64_t kTurnBytes = int64_t{16} << 10;
// The matrix unit takes weights faster than L3 gives them, and is slow to set
// up for a tile. Every CPU that has one has 2 MiB of L2.
constexpr int64_t kAmxBandBytes = int64_t{1100} << 10;
constexpr int64_t kAmxTurnBytes = int64_t{128} << 10;
constexpr int64_t kL2Bytes = int64_t{1} << 20;
constexpr int64_t kWidestMicroTilePanels = 4;
// More tasks than workers, so that one slow thread does not hold up the rest.
constexpr int64_t kTasksPerWorker = 8;
// Claiming a task and starting its streams take a few hundred.
constexpr double kLeastTaskCycles = 4000;
// Their packed rows fit any last-level cache.
constexpr int64_t kMostBandsAtOnce = 8;
// Packing fewer bytes than this is over before another parallel loop would be.
constexpr int64_t kLeastSharedBytes = int64_t{48} << 10;

int64_t FirstPanelCol(Range cols) {
  return cols.begin / kPanelCols * kPanelCols;
}

int64_t WeightBytes(const Product& product) {
  return CeilDiv(Size(product.cols), kPanelCols) * product.panel_bytes;
}

// About how long one core takes.
double Cycles(const Product& product) {
  const int64_t bytes = WeightBytes(product);
  const int64_t fetch = bytes <= kL2Bytes ? 3 : kMemoryLineCycles;
  return static_cast<double>(bytes) / kCacheLine *
         static_cast<double>((product.rows + fetch) * product.tiling.effort);
}

int64_t MostTilesInBand(const Product& product, int64_t tile_bytes) {
  if (WeightBytes(product) <= kSmallWeightBytes) {
    return Most(kSmallBandBytes / tile_bytes, 1);
  }
  const Tiling& tiling = product.tiling;
  return Most((tiling.on_amx ? kAmxBandBytes : kBandBytes) / tile_bytes,
              CeilDiv(kLeastBandRows, tiling.rows));
}

// Past L2, a few rows wait on memory alone. Intel's cores and Zen 3 get the
// most of it from four streams, and Zen 4 and 5 from as few as they can.
Streams ChooseStreams(const Product& product, const Machine& machine) {
  const bool past_l2 =
      product.weights_are_cold || WeightBytes(product) > kL2Bytes;
  const bool amd = machine.vendor == Vendor::kAmd;
  if (past_l2 && amd && machine.has_avx512 && product.rows <= 4) {
    return {Width::kNarrow, 8192};
  }
  if (product.rows > 1) return {Width::kAsFits, 8192};
  if (!past_l2) return {Width::kAsFits, 2048};
  return {Width::kFourPanels, amd ? 4096 : 8192};
}

// The extra byte keeps a tile from being empty when K is 0.
int64_t TileBytes(const Product& product) {
  const Tiling& tiling = product.tiling;
  const int rows = static_cast<int>(Least(product.rows, tiling.rows));
  const int micro_panels = (rows + tiling.mr - 1) / tiling.mr;
  return RoundUp(
      rows * tiling.row_bytes + micro_panels * tiling.micro_panel_bytes + 1,
      kCacheLine);
}

// Cuts a plan for one worker into tasks for all of them.
void Spread(const Product& product, Plan& plan) {
  const int64_t tiles = plan.tiles.count();
  const int64_t wanted = plan.workers * kTasksPerWorker;
  int64_t bands = plan.bands.count();
  // Cutting the rows alone repeats no packing, and small weights cost nothing
  // to read again.
  if (bands >= wanted ||
      (WeightBytes(product) <= kL2Bytes && tiles >= 2 * plan.workers)) {
    plan.bands = {tiles, std::clamp(wanted, bands, Most(bands, tiles))};
    return;
  }

  const int64_t panels = CeilDiv(Size(product.cols), kPanelCols);
  bands = std::clamp(CeilDiv(wanted, 2 * panels), bands, tiles);
  plan.bands = {tiles, bands};
  if (panels > 1 && product.rows > product.tiling.mr &&
      product.rows * product.tiling.row_bytes >= kLeastSharedBytes) {
    plan.shared_bytes = tiles * plan.tile_bytes;
    plan.worker_bytes -= std::exchange(plan.staging_offset, 0);
    plan.bands_at_once =
        CeilDiv(bands, CeilDiv(bands, Least(plan.workers, kMostBandsAtOnce)));
  }
  const double panel_cycles =
      Cycles(product) / static_cast<double>(bands * panels);
  plan.slices = {product.cols, CeilDiv(plan.workers, plan.bands_at_once),
                 tiles == 1 ? kWidestMicroTilePanels : 1,
                 static_cast<int64_t>(kLeastTaskCycles / panel_cycles) + 1};
}

}  // namespace

Slices::Slices(Range cols, int64_t per_round, int64_t micro_tile_panels,
               int64_t least_panels)
    : cols_(cols),
      per_round_(per_round),
      micro_tile_panels_(micro_tile_panels),
      least_panels_(least_panels),
      count_(0) {
  for (int64_t col = FirstPanelCol(cols); col < cols.end;) {
    const int64_t width = WidthAt(col);
    count_ += Least(per_round, CeilDiv(cols.end - col, width));
    col += per_round * width;
  }
}

int64_t Slices::WidthAt(int64_t col) const {
  const int64_t micro_tiles =
      CeilDiv(cols_.end - col, kPanelCols) / (per_round_ * micro_tile_panels_);
  const int64_t panels =
      micro_tiles == 0 ? 1 : Most(micro_tiles / 2, 1) * micro_tile_panels_;
  return Most(panels, least_panels_) * kPanelCols;
}

Range Slices::Find(int64_t index) const {
  int64_t col = FirstPanelCol(cols_);
  for (; index >= per_round_; index -= per_round_) {
    col += per_round_ * WidthAt(col);
  }
  const int64_t width = WidthAt(col);
  return Intersection({col + index * width, col + (index + 1) * width}, cols_);
}

Plan PlanProduct(const Product& product, const Machine& machine) {
  const Tiling& tiling = product.tiling;
  const int64_t tiles = CeilDiv(product.rows, tiling.rows);
  const int64_t tile_bytes = TileBytes(product);
  const int64_t band_tiles =
      tiles == 1 ? 1 : Least(tiles, MostTilesInBand(product, tile_bytes));
  const int64_t band_bytes = band_tiles * tile_bytes;
  Plan plan = {
      {product.rows, tiles},
      {tiles, CeilDiv(tiles, band_tiles)},
      Slices(product.cols),
      /*bands_at_once=*/1,
      /*turn_cols=*/RoundUp(product.cols.end, kPanelCols),
      ChooseStreams(product, machine),
      CountWorkers(machine.concurrency, machine.is_shared, Cycles(product)),
      tile_bytes,
      /*shared_bytes=*/0,
      /*staging_offset=*/band_bytes,
      band_bytes + RoundUp(tiling.staging_bytes, kCacheLine)};
  if (plan.workers > 1) Spread(product, plan);
  if (plan.bands.count() < tiles) {
    plan.turn_cols = CeilDiv(tiling.on_amx ? kAmxTurnBytes : kTurnBytes,
                             product.panel_bytes) *
                     kPanelCols;
  }
  return plan;
}

MacroTile MacroTileAt(const Plan& plan, int64_t index) {
  const int64_t slices = plan.slices.count();
  const int64_t first =
      index / (plan.bands_at_once * slices) * plan.bands_at_once;
  const int64_t bands = Least(plan.bands_at_once, plan.bands.count() - first);
  index -= first * slices;
  return {first + index % bands, index / bands};
}

int64_t ScratchOf(const Plan& plan) {
  return plan.shared_bytes +
         Call::PreparedBytes(plan.workers, plan.worker_bytes);
}

int64_t MostScratch(const Product& product, const Machine& machine) {
  const Plan alone = PlanProduct(product, {1, machine.vendor, false});
  const int workers =
      CountWorkers(machine.concurrency, machine.is_shared, Cycles(product));
  // Tiles are whole, so smaller ones can come to one more.
  const int64_t spare = alone.tiles.count() == 1 ? 0 : alone.tile_bytes;
  const int64_t apart =
      Call::PreparedBytes(workers, alone.worker_bytes + spare);
  if (workers == 1) return apart;
  const int64_t shared =
      Least((alone.tiles.count() + 1) * alone.tile_bytes,
            workers * kTasksPerWorker * (alone.staging_offset + spare));
  return Most(apart,
              shared + Call::PreparedBytes(
                           workers, alone.worker_bytes - alone.staging_offset));
}

}  // namespace narrowmm::internal
