// How a product is cut into tiles and tasks. No result depends on it.
//
// Rows are cut into tiles and tiles into bands, both evenly, and columns into
// slices. A task is a macro-tile: one band against one slice. Where several
// workers would pack the same rows, and those are many, all are packed first
// and shared. Otherwise a worker packs the bands that it needs, into its own
// cache.

#ifndef NARROWMM_INTERNAL_DENSE_PLAN_H_
#define NARROWMM_INTERNAL_DENSE_PLAN_H_

#include <cstdint>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/os/cpu.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// Weights this small stay in L2.
constexpr int64_t kSmallWeightBytes = int64_t{288} << 10;

// How a kernel wants its activations. A tile is packed as even micro-panels,
// one after another.
struct Tiling {
  int rows;           // The most that it takes at once.
  int mr;             // The most in a micro-panel.
  int64_t row_bytes;  // The size of one packed row.
  int64_t
      micro_panel_bytes;  // What a packed micro-panel takes besides its rows.
  int64_t staging_bytes;  // Working memory for packing.
  bool on_amx = false;
  // How many times the usual work a cache line of these weights takes.
  int effort = 1;
};

// For kernels that take floating-point activations, in runs of 16 bytes.
inline Tiling FloatTiling(int rows, int64_t cols, int mr,
                          int64_t value_bytes = sizeof(float)) {
  return {rows, mr, RoundUp(cols * value_bytes, kFloatRun * sizeof(float)), 0,
          0};
}

// Neither `rows` nor `cols` is empty.
struct Product {
  int64_t rows;  // M.
  Range cols;    // The channels to compute.
  int64_t panel_bytes;
  Tiling tiling;
  bool weights_are_cold = false;  // Even if they would fit in L2.
};

struct Machine {
  int concurrency;
  Vendor vendor;
  bool has_avx512;         // Whichever set the call uses.
  bool is_shared = false;  // Among a host's threads.
};

// Channels cut at the edges of panels. The slices come in rounds, each with
// about half of what is left, so that the last tasks are short and workers of
// any speed finish together.
class Slices {
 public:
  // One slice.
  explicit Slices(Range cols) : cols_(cols) {}
  // A slice has at least `least_panels`, and a multiple of `micro_tile_panels`
  // for as long as a whole round can.
  Slices(Range cols, int64_t per_round, int64_t micro_tile_panels,
         int64_t least_panels);

  int64_t count() const { return count_; }
  Range operator[](int64_t index) const {
    return count_ == 1 ? cols_ : Find(index);
  }

 private:
  // Of each slice in the round that starts at `col`.
  int64_t WidthAt(int64_t col) const;
  Range Find(int64_t index) const;

  Range cols_;
  int64_t per_round_ = 1;
  int64_t micro_tile_panels_ = 1;
  int64_t least_panels_ = 1;
  int64_t count_ = 1;
};

struct Plan {
  EvenSplit tiles;  // Of the rows.
  EvenSplit bands;  // Of the tiles.
  Slices slices;
  // So many bands go through the slices side by side. Tasks that run together
  // then share both operands in the last cache.
  int64_t bands_at_once;
  // The columns that each tile of a band visits before the next tile does.
  int64_t turn_cols;
  Streams streams;

  int workers;
  int64_t tile_bytes;
  // All the packed tiles, or 0 if each worker packs for itself.
  int64_t shared_bytes;
  // A worker's scratch holds any tiles of its own, and then the staging.
  int64_t staging_offset;
  int64_t worker_bytes;
};

struct MacroTile {
  int64_t band;
  int64_t slice;
};

Plan PlanProduct(const Product& product, const Machine& machine);

// `index` is below the number of bands times that of slices.
MacroTile MacroTileAt(const Plan& plan, int64_t index);

// What the plan's shared tiles and workers take together.
int64_t ScratchOf(const Plan& plan);

// The most that this product takes with fewer rows or channels, or with a
// tiling whose rows are smaller.
int64_t MostScratch(const Product& product, const Machine& machine);

// A cache line of weights costs about a cycle for each row, and this many to
// fetch from beyond L2.
constexpr int64_t kMemoryLineCycles = 12;

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_PLAN_H_
