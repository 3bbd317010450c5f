// How a product is cut into tiles and tasks. No result depends on it.
//
// Rows are cut into tiles and tiles into bands, both evenly, and columns into
// slices. A task is one band against one slice. Each worker packs the bands
// that it needs for itself, which leaves them in its own cache.

#ifndef NARROWMM_INTERNAL_DENSE_PLAN_H_
#define NARROWMM_INTERNAL_DENSE_PLAN_H_

#include <cstdint>

#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/cpu.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// How a kernel wants its activations.
struct Tiling {
  int rows;               // The most that it takes at once.
  int64_t row_bytes;      // The size of one packed row.
  int64_t tile_bytes;     // What a packed tile takes besides its rows.
  int64_t staging_bytes;  // Working memory for packing.
  bool on_amx = false;
};

// For kernels that take f32 activations as they are.
inline Tiling FloatTiling(int rows, int64_t cols) {
  return {rows, RoundUp(cols, kFloatRun) * int64_t{sizeof(float)}, 0, 0};
}

// Neither `rows` nor `cols` is empty.
struct Product {
  int64_t rows;  // M.
  Range cols;    // The channels to compute.
  int64_t panel_bytes;
  Tiling tiling;
};

struct Machine {
  int concurrency;
  Vendor vendor;
  bool has_avx512;  // Whichever set the call uses.
};

struct Plan {
  EvenParts tiles;   // Of the rows.
  EvenParts bands;   // Of the tiles.
  EvenParts slices;  // Of `cols`, in the units that SliceCols knows.
  Range cols;
  // The columns that each tile of a band visits before the next tile does.
  int64_t turn_cols;
  Streams streams;

  int workers;
  // A worker's scratch holds the packed tiles of a band, and then the staging.
  int64_t tile_bytes;
  int64_t staging_offset;
  int64_t worker_bytes;
};

Plan PlanProduct(const Product& product, const Machine& machine);

// The channels of a slice.
Range SliceCols(const Plan& plan, int64_t slice);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_PLAN_H_
