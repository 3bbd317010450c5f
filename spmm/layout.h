// The packed form of a sparse matrix.
//
// Rows are cut into blocks, and each row's entries, in order of column, into
// pieces. A block lists its pieces, and their entries, in the order that
// kernels take them. Any order that keeps each row's pieces in sequence gives
// the same bits, so arrange.cc is free to choose one that is fast.

#ifndef NARROWMM_SPMM_LAYOUT_H_
#define NARROWMM_SPMM_LAYOUT_H_

#include <cstdint>

#include "narrowmm/base/element_type.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

struct Entry {
  uint32_t col;
  float value;
};

// From the lowest bit up: the row within its block, three flags, and the number
// of entries. An empty row has one piece, of length 0.
using Piece = uint32_t;
constexpr int kBlockRows = 512;
constexpr Piece kFirstOfRow = 1 << 9;
constexpr Piece kLastOfRow = 1 << 10;
// The piece before has the same length and the same two flags above, and a run
// of such pieces holds no row twice. So a kernel may take them side by side.
constexpr Piece kTwin = 1 << 11;
constexpr int kLengthShift = 12;
constexpr int64_t kLongestPiece = (1 << (32 - kLengthShift)) - 1;

static constexpr int64_t RowOf(Piece piece) { return piece % kBlockRows; }
static constexpr int64_t LengthOf(Piece piece) { return piece >> kLengthShift; }

// Where a block begins. One more of these marks the end of the last.
struct BlockStart {
  int64_t row;
  int64_t piece;
  int64_t entry;
};

// A block ends once it has this many of a matrix's entries. That makes blocks
// enough to share among threads, with rows enough to reuse the rows of B.
static constexpr int64_t BlockEntries(int64_t entries) {
  return Least(Most(entries / 16, 32 << 10), 1 << 20);
}

constexpr int64_t kMaxSparseDimension = int64_t{1} << 32;

// Values that are narrower than f32 lie apart from their columns. Kernels take
// them as Entries, so many at a time, and no piece is longer.
constexpr int64_t kWidenedEntries = 512;

struct NarrowEntries {
  ElementType type;
  bool has_short_columns;  // Of 16 bits, not 32.
  const void* columns;
  const void* values;
  const float* row_scales;  // Null unless the values are int8.
};

struct SparseArrays {
  int64_t rows;
  int64_t cols;
  int64_t block_count;
  int64_t piece_count;
  int64_t entry_count;
  const BlockStart* blocks;
  const Piece* pieces;
  const Entry* entries;  // Null if they are narrow.
  NarrowEntries narrow = {};
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_LAYOUT_H_
