#include "narrowmm/spmm/storage.h"

#include <algorithm>
#include <cstdint>

#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

// `end` is no further on than the arrays reach.
bool IsSoundBlock(const SparseArrays& a, BlockStart start, BlockStart end) {
  enum class Row : uint8_t { kUntouched, kBegun, kFinished };
  const int64_t rows = end.row - start.row;
  if (rows > kBlockRows) return false;
  Row states[kBlockRows] = {};
  int64_t entries_left = end.entry - start.entry;
  for (int64_t i = start.piece; i < end.piece; ++i) {
    const Piece piece = a.pieces[i];
    Row& state = states[RowOf(piece)];
    entries_left -= LengthOf(piece);
    if (RowOf(piece) >= rows || entries_left < 0 ||
        state != ((piece & kFirstOfRow) != 0 ? Row::kUntouched : Row::kBegun)) {
      return false;
    }
    if ((piece & kTwin) != 0) {
      const Piece before = i == start.piece ? ~piece : a.pieces[i - 1];
      if (((piece ^ before) & ~kTwin) >= kBlockRows ||
          RowOf(before) >= RowOf(piece)) {
        return false;
      }
    }
    state = (piece & kLastOfRow) != 0 ? Row::kFinished : Row::kBegun;
  }
  return entries_left == 0 &&
         std::count(states, states + rows, Row::kFinished) == rows;
}

bool IsSound(const SparseArrays& a) {
  const auto within = [](BlockStart low, BlockStart high) {
    return low.row <= high.row && low.piece <= high.piece &&
           low.entry <= high.entry;
  };
  const BlockStart total = {a.rows, a.piece_count, a.entry_count};
  if (!within({}, a.blocks[0]) || !within(a.blocks[0], {}) ||
      !within(total, a.blocks[a.block_count])) {
    return false;
  }
  for (const BlockStart* block = a.blocks; block < a.blocks + a.block_count;
       ++block) {
    if (!within(block[0], block[1]) || !within(block[1], total) ||
        !IsSoundBlock(a, block[0], block[1])) {
      return false;
    }
  }
  return std::all_of(a.entries, a.entries + a.entry_count,
                     [&](Entry entry) { return entry.col < a.cols; });
}

}  // namespace

absl::StatusOr<SparseStorage> SparseStorage::View(absl::string_view bytes) {
  SparseStorage storage;
  NARROWMM_ASSIGN_OR_RETURN(storage.packed_,
                            PackedBytes::View(bytes, PackedType::kSparse));
  const PackedShape& shape = storage.shape();
  for (const int64_t count : shape.details) {
    if (static_cast<uint64_t>(count) > bytes.size()) return Damaged("counts");
  }
  if (std::max(shape.rows, shape.cols) > kMaxSparseDimension) {
    return Damaged("shape");
  }
  NARROWMM_RETURN_IF_ERROR(
      storage.packed_.CheckPayloadBytes(PayloadBytes(shape)));
  if (!IsSound(storage.arrays())) return Damaged("indices");
  return storage;
}

SparseArrays SparseStorage::arrays() const {
  if (bytes().empty()) return {};
  const auto [block_count, entry_count, piece_count] = shape().details;
  const auto* const blocks =
      reinterpret_cast<const BlockStart*>(packed_.payload());
  const auto* const entries =
      reinterpret_cast<const Entry*>(blocks + block_count + 1);
  const auto* const pieces =
      reinterpret_cast<const Piece*>(entries + entry_count);
  return {shape().rows, shape().cols, block_count, piece_count,
          entry_count,  blocks,       pieces,      entries};
}

int64_t SparseStorage::PayloadBytes(const PackedShape& shape) {
  const auto [blocks, entries, pieces] = shape.details;
  return (blocks + 1) * sizeof(BlockStart) + entries * sizeof(Entry) +
         pieces * sizeof(Piece);
}

}  // namespace narrowmm::internal
