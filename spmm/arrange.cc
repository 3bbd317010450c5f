// Chooses the order in which a sparse matrix's entries are multiplied.
//
// A dense enough row is cut wherever it crosses into another chunk of columns,
// and a block is worked through chunk by chunk, so that the rows of B in use
// stay in L1. Within a chunk the pieces are sorted by length, which lets the
// branch predictor foresee where each ends.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/spmm/storage.h"

namespace narrowmm::internal {
namespace {

// This many rows of a strip of B take 24 KiB.
constexpr int64_t kChunkCols = 96;
// Shorter pieces spend more on setting their sums aside than L1 saves them.
constexpr int64_t kLeastMeanPiece = 6;

// A piece before it has its place.
struct Draft {
  uint64_t order;  // The pass that it belongs to, above the Piece itself.
  int64_t first_entry;
};

class Arranger {
 public:
  Arranger(int64_t rows, int64_t cols, const int64_t* offsets, Entry* entries,
           int64_t longest_piece)
      : rows_(rows),
        cols_(cols),
        offsets_(offsets),
        entries_(entries),
        block_entries_(BlockEntries(offsets[rows])),
        longest_piece_(longest_piece) {}

  void SortRows() const {
    const auto by_column = [](Entry a, Entry b) { return a.col < b.col; };
    for (int64_t row = 0; row < rows_; ++row) {
      Entry* const begin = entries_ + offsets_[row];
      Entry* const end = entries_ + offsets_[row + 1];
      if (!std::is_sorted(begin, end, by_column)) {
        std::stable_sort(begin, end, by_column);
      }
    }
  }

  // Calls visit(rows) for each block.
  template <typename Visit>
  void ForEachBlock(Visit visit) const {
    for (int64_t begin = 0, end = 0; begin < rows_; begin = end) {
      const int64_t limit = Least(begin + kBlockRows, rows_);
      while (end < limit && offsets_[end] - offsets_[begin] < block_entries_) {
        ++end;
      }
      visit(Range{begin, end});
    }
  }

  // Calls visit(draft) for each piece of the block, row after row.
  template <typename Visit>
  void ForEachPiece(Range rows, Visit visit) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t i = offsets_[row];
      const int64_t end = offsets_[row + 1];
      const bool chunked = (end - i) * kChunkCols >= kLeastMeanPiece * cols_;
      uint64_t pass = 0;
      do {
        const int64_t first = i;
        const int64_t limit = Least(first + longest_piece_, end);
        if (chunked && i < end) {
          const int64_t chunk = entries_[i].col / kChunkCols;
          pass = std::max<uint64_t>(pass, chunk);
          while (i < limit && entries_[i].col < (chunk + 1) * kChunkCols) ++i;
        } else {
          i = limit;
        }
        const auto piece = static_cast<Piece>(
            (i - first) << kLengthShift |
            (first == offsets_[row] ? kFirstOfRow : 0) |
            (i == end ? kLastOfRow : 0) | (row - rows.begin));
        visit(Draft{pass++ << 32 | piece, first});
      } while (i < end);
    }
  }

  // Writes the block's pieces, and calls write(entries, count) for each.
  // `drafts` is working room for the pieces. Returns how many there are.
  template <typename Write>
  int64_t Place(Range rows, Draft* drafts, Piece* pieces, Write write) const {
    int64_t count = 0;
    ForEachPiece(rows, [&](Draft draft) { drafts[count++] = draft; });
    std::sort(drafts, drafts + count,
              [](Draft a, Draft b) { return a.order < b.order; });

    for (int64_t i = 0; i < count; ++i) {
      const bool twin = i > 0 && drafts[i].order / kBlockRows ==
                                     drafts[i - 1].order / kBlockRows;
      pieces[i] = static_cast<Piece>(drafts[i].order) | (twin ? kTwin : 0);
      write(entries_ + drafts[i].first_entry, LengthOf(pieces[i]));
    }

    return count;
  }

 private:
  int64_t rows_;
  int64_t cols_;
  const int64_t* offsets_;
  Entry* entries_;
  int64_t block_entries_;
  int64_t longest_piece_;
};

}  // namespace

absl::StatusOr<SparseStorage> SparseStorage::Arrange(
    int64_t rows, int64_t cols, const int64_t* offsets, Entry* entries,
    const ValueFormat& format) {
  const Arranger arranger(
      rows, cols, offsets, entries,
      format.type == ElementType::kF32 ? kLongestPiece : kWidenedEntries);
  arranger.SortRows();
  int64_t block_count = 0;
  int64_t piece_count = 0;
  int64_t most_pieces = 0;

  arranger.ForEachBlock([&](Range block) {
    const int64_t before = piece_count;
    arranger.ForEachPiece(block, [&](Draft /*draft*/) { ++piece_count; });
    ++block_count;
    most_pieces = Most(most_pieces, piece_count - before);
  });

  NARROWMM_ASSIGN_OR_RETURN(const Buffer drafts,
                            Buffer::Allocate(most_pieces * sizeof(Draft)));
  const PackedShape shape = {
      rows, cols, {block_count, offsets[rows], piece_count}};
  NARROWMM_ASSIGN_OR_RETURN(SparseStorage storage, Allocate(shape, format));
  // The memory is ours, and is still being written.
  const SparseArrays arrays = storage.arrays();
  auto* start = const_cast<BlockStart*>(arrays.blocks);
  arranger.ForEachBlock([&](Range block) {
    int64_t next = start->entry;
    const int64_t placed =
        arranger.Place(block, drafts.As<Draft>(),
                       const_cast<Piece*>(arrays.pieces) + start->piece,
                       [&](const Entry* piece, int64_t length) {
                         storage.Write(piece, length, next);
                         next += length;
                       });
    start[1] = {block.end, start->piece + placed, offsets[block.end]};
    ++start;
  });
  return storage;
}

}  // namespace narrowmm::internal
