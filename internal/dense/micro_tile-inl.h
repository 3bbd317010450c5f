#ifndef NARROWMM_INTERNAL_DENSE_MICRO_TILE_INL_H_
#define NARROWMM_INTERNAL_DENSE_MICRO_TILE_INL_H_

#include <cstdint>

#include "narrowmm/internal/dense/cursor-inl.h"
#include "narrowmm/internal/runtime/sizes.h"

NARROWMM_BEGIN_KERNELS

// The part of a tile whose sums are in registers at once.
struct MicroTile {
  int64_t first_row;
  int64_t first_col;
  int rows;
  int width;   // In channels, asked for or not.
  Range cols;  // The channels that were asked for.
  Lookahead lookahead;
};

NARROWMM_END_KERNELS

#endif  // NARROWMM_INTERNAL_DENSE_MICRO_TILE_INL_H_
