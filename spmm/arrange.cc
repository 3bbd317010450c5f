// Chooses the order in which a sparse matrix's entries are multiplied.
//
// A dense enough row is cut wherever it crosses into another chunk of columns,
// and a block is worked through chunk by chunk, so that the rows of B in use stay
// in L1. Within a chunk the pieces are sorted by length, which lets the branch
// predictor foresee where each ends.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "narrowmm/base/kernel.h"
#include "narrowmm/base/status.h"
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
  Arranger(int64_t rows, int64_t cols, const int64_t* offsets, Entry* entries)
      : rows_(rows), cols_(cols), offsets_(offsets), entries_(entries),
        // Enough blocks to share among threads, with rows enough to reuse a chunk.
        block_entries_(std::clamp<int64_t>(offsets[rows] / 16, 32 << 10, 1 << 20)) {}

  void SortRows() const {
    const auto by_column = [](Entry a, Entry b) { return a.col < b.col; };
    for (int64_t row = 0; row < rows_; ++row) {
      Entry* const begin = entries_ + offsets_[row];
      Entry* const end = entries_ + offsets_[row + 1];
      if (!std::is_sorted(begin, end, by_column)) std::stable_sort(begin, end, by_column);
    }
  }

  // Calls visit(rows) for each block.
  template <typename Visit>
  void ForEachBlock(Visit visit) const {
    for (int64_t begin = 0, end = 0; begin < rows_; begin = end) {
      const int64_t limit = Least(begin + kBlockRows, rows_);
      while (end < limit && offsets_[end] - offsets_[begin] < block_entries_) ++end;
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
        const int64_t limit = Least(first + kLongestPiece, end);
        if (chunked && i < end) {
          const int64_t chunk = entries_[i].col / kChunkCols;
          pass = std::max<uint64_t>(pass, chunk);
          while (i < limit && entries_[i].col < (chunk + 1) * kChunkCols) ++i;
        } else {
          i = limit;
        }
        const auto piece = static_cast<Piece>(
            (i - first) << kLengthShift | (first == offsets_[row] ? kFirstOfRow : 0) |
            (i == end ? kLastOfRow : 0) | (row - rows.begin));
        visit(Draft{pass++ << 32 | piece, first});
      } while (i < end);
    }
  }

  // Writes the block's pieces and puts its entries in their order. `drafts` and
  // `spare` have room for them. Returns how many pieces there are.
  int64_t Place(Range rows, Draft* drafts, Entry* spare, Piece* pieces) const {
    int64_t count = 0;
    ForEachPiece(rows, [&](Draft draft) { drafts[count++] = draft; });
    std::sort(drafts, drafts + count, [](Draft a, Draft b) { return a.order < b.order; });
    Entry* next = spare;
    for (int64_t i = 0; i < count; ++i) {
      const bool twin = i > 0 && drafts[i].order / kBlockRows == drafts[i - 1].order / kBlockRows;
      pieces[i] = static_cast<Piece>(drafts[i].order) | (twin ? kTwin : 0);
      next = std::copy_n(entries_ + drafts[i].first_entry, LengthOf(pieces[i]), next);
    }
    std::copy(spare, next, entries_ + offsets_[rows.begin]);
    return count;
  }

 private:
  int64_t rows_;
  int64_t cols_;
  const int64_t* offsets_;
  Entry* entries_;
  int64_t block_entries_;
};

}  // namespace

absl::StatusOr<SparseStorage> SparseStorage::Arrange(int64_t rows, int64_t cols,
                                                     const int64_t* offsets, Buffer entries) {
  const Arranger arranger(rows, cols, offsets, entries.As<Entry>());
  arranger.SortRows();
  int64_t block_count = 0;
  int64_t piece_count = 0;
  int64_t most_pieces = 0;
  int64_t most_entries = 0;
  arranger.ForEachBlock([&](Range block) {
    const int64_t before = piece_count;
    arranger.ForEachPiece(block, [&](Draft /*draft*/) { ++piece_count; });
    ++block_count;
    most_pieces = Most(most_pieces, piece_count - before);
    most_entries = Most(most_entries, offsets[block.end] - offsets[block.begin]);
  });

  SparseStorage storage;
  NARROWMM_ASSIGN_OR_RETURN(const Buffer drafts, Buffer::Allocate(most_pieces * sizeof(Draft)));
  NARROWMM_ASSIGN_OR_RETURN(const Buffer spare, Buffer::Allocate(most_entries * sizeof(Entry)));
  NARROWMM_ASSIGN_OR_RETURN(
      storage.index_, Buffer::Allocate((block_count + 1) * sizeof(BlockStart) + piece_count * sizeof(Piece)));
  auto* const blocks = storage.index_.As<BlockStart>();
  auto* const pieces = reinterpret_cast<Piece*>(blocks + block_count + 1);
  BlockStart* start = blocks;
  *start = {};
  arranger.ForEachBlock([&](Range block) {
    const int64_t placed = arranger.Place(block, drafts.As<Draft>(), spare.As<Entry>(), pieces + start->piece);
    start[1] = {block.end, start->piece + placed, offsets[block.end]};
    ++start;
  });
  storage.arrays_ = {rows, cols, block_count, piece_count, offsets[rows], blocks, pieces, entries.As<Entry>()};
  storage.entries_ = std::move(entries);
  return storage;
}

}  // namespace narrowmm::internal
