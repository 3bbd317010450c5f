#include "narrowmm/internal/dense/plan.h"

#include <algorithm>
#include <cstdint>

#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {
namespace {

// A band of packed activations stays in L2 while the weights stream past it.
constexpr int64_t kBandBytes = int64_t{384} << 10;
// But it has enough rows that streaming the weights from DRAM keeps up.
constexpr int64_t kLeastBandRows = 64;
// Weights this small stay in L2 themselves, so a band may as well fit in L1.
constexpr int64_t kSmallWeightBytes = int64_t{192} << 10;
constexpr int64_t kSmallBandBytes = int64_t{24} << 10;
// The weights of one turn, which stay in L1.
constexpr int64_t kTurnBytes = int64_t{16} << 10;
// The matrix unit takes weights faster than L3 gives them, and is slow to set
// up for a tile. Every CPU that has one has 2 MiB of L2.
constexpr int64_t kAmxBandBytes = int64_t{1100} << 10;
constexpr int64_t kAmxTurnBytes = int64_t{128} << 10;
// Slices are cut at multiples of the widest patch.
constexpr int64_t kSliceUnit = 4 * kPanelCols;
// More tasks than workers, so that one slow thread does not hold up the rest.
constexpr int64_t kTasksPerWorker = 8;

int64_t FirstPanelCol(Range cols) {
  return cols.begin / kPanelCols * kPanelCols;
}

int64_t WeightBytes(const Product& product) {
  return CeilDiv(Size(product.cols), kPanelCols) * product.panel_bytes;
}

int64_t MostTilesInBand(const Product& product, int64_t tile_bytes) {
  if (WeightBytes(product) <= kSmallWeightBytes) {
    return Most(kSmallBandBytes / tile_bytes, 1);
  }
  const Tiling& tiling = product.tiling;
  return Most((tiling.on_amx ? kAmxBandBytes : kBandBytes) / tile_bytes,
              CeilDiv(kLeastBandRows, tiling.rows));
}

// Past L2, one row waits on memory alone. Intel's cores and Zen 3 get the most
// of it from four streams, and Zen 4 from one.
Streams ChooseStreams(const Product& product, const Machine& machine) {
  constexpr int64_t kL2Bytes = int64_t{1} << 20;
  if (product.rows > 1) return {Width::kAsFits, 8192};
  if (WeightBytes(product) <= kL2Bytes) return {Width::kAsFits, 2048};
  if (machine.vendor != Vendor::kAmd) return {Width::kFourPanels, 8192};
  return {machine.has_avx512 ? Width::kOnePanel : Width::kFourPanels, 4096};
}

}  // namespace

Plan PlanProduct(const Product& product, const Machine& machine) {
  const Tiling& tiling = product.tiling;
  const int64_t tiles = CeilDiv(product.rows, tiling.rows);
  // The extra byte keeps a tile from being empty when K is 0.
  const int64_t tile_bytes =
      RoundUp(Least(product.rows, tiling.rows) * tiling.row_bytes +
                  tiling.tile_bytes + 1,
              kCacheLine);
  const int64_t band_tiles =
      tiles == 1 ? 1 : Least(tiles, MostTilesInBand(product, tile_bytes));
  int64_t bands = CeilDiv(tiles, band_tiles);

  // A cache line of weights costs about a cycle a row, and a few to fetch.
  const int64_t lines = WeightBytes(product) / kCacheLine;
  const int workers = CountWorkers(
      machine.concurrency,
      static_cast<double>(lines) * static_cast<double>(product.rows + 3));
  const int64_t units =
      CeilDiv(product.cols.end - FirstPanelCol(product.cols), kSliceUnit);
  int64_t slices = 1;
  if (workers > 1) {
    const int64_t wanted = workers * kTasksPerWorker;
    slices = Least(CeilDiv(wanted, bands), units);
    bands = std::clamp(CeilDiv(wanted, slices), bands, tiles);
  }

  const int64_t turn_cols =
      bands == tiles ? units * kSliceUnit
                     : CeilDiv(tiling.on_amx ? kAmxTurnBytes : kTurnBytes,
                               product.panel_bytes) *
                           kPanelCols;
  const int64_t staging_offset = band_tiles * tile_bytes;
  return {{product.rows, tiles},
          {tiles, bands},
          {units, slices},
          product.cols,
          turn_cols,
          ChooseStreams(product, machine),
          workers,
          tile_bytes,
          staging_offset,
          staging_offset + RoundUp(tiling.staging_bytes, kCacheLine)};
}

Range SliceCols(const Plan& plan, int64_t slice) {
  const Range units = plan.slices[slice];
  const int64_t origin = FirstPanelCol(plan.cols);
  return Intersection(
      {origin + units.begin * kSliceUnit, origin + units.end * kSliceUnit},
      plan.cols);
}

}  // namespace narrowmm::internal
