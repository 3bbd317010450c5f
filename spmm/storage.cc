#include "narrowmm/spmm/storage.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

// Only a matrix of narrow values has it. Its payload starts with their type, as
// an int64_t.
constexpr uint32_t kNarrowVersion = 4;

// Where each array starts in the payload. The wider elements come first.
struct Places {
  Places(const PackedShape& shape, ElementType type)
      : has_short_columns(shape.cols <= 1 << 16) {
    const auto [block_count, entry_count, piece_count] = shape.details;
    const bool is_narrow = type != ElementType::kF32;
    const auto take = [&](int64_t count, int64_t bytes) {
      return std::exchange(end, end + count * bytes);
    };
    take(is_narrow ? 1 : 0, sizeof(int64_t));
    blocks = take(block_count + 1, sizeof(BlockStart));
    entries = take(is_narrow ? 0 : entry_count, sizeof(Entry));
    pieces = take(piece_count, sizeof(Piece));
    if (!is_narrow) return;
    row_scales =
        take(type == ElementType::kInt8 ? shape.rows : 0, sizeof(float));
    columns = take(entry_count, has_short_columns ? 2 : 4);
    values = take(entry_count, ElementBytes(type));
  }

  bool has_short_columns;
  int64_t blocks = 0;
  int64_t entries = 0;
  int64_t pieces = 0;
  int64_t row_scales = 0;
  int64_t columns = 0;
  int64_t values = 0;
  int64_t end = 0;
};

uint32_t ColumnAt(const SparseArrays& a, int64_t i) {
  if (a.entries != nullptr) return a.entries[i].col;
  return a.narrow.has_short_columns
             ? static_cast<const uint16_t*>(a.narrow.columns)[i]
             : static_cast<const uint32_t*>(a.narrow.columns)[i];
}

template <typename T>
void WriteAt(std::byte* array, int64_t index, T value) {
  reinterpret_cast<T*>(array)[index] = value;
}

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
    if (a.entries == nullptr && LengthOf(piece) > kWidenedEntries) return false;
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
  uint32_t largest = 0;
  for (int64_t i = 0; i < a.entry_count; ++i) {
    largest = std::max(largest, ColumnAt(a, i));
  }
  return a.entry_count == 0 || largest < a.cols;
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
  if (storage.packed_.kind().version != 1) {
    if (storage.packed_.kind().version != kNarrowVersion ||
        storage.bytes().size() < kPackedHeaderBytes + sizeof(int64_t)) {
      return Damaged("version or size");
    }
    const auto type = LoadUnaligned<int64_t>(storage.packed_.payload());
    if (type < static_cast<int>(ElementType::kFp16) ||
        type > static_cast<int>(ElementType::kInt8)) {
      return Damaged("type of value");
    }
  }
  NARROWMM_RETURN_IF_ERROR(
      storage.packed_.CheckPayloadBytes(Places(shape, storage.type()).end));
  if (!IsSound(storage.arrays())) return Damaged("indices");
  return storage;
}

SparseArrays SparseStorage::arrays() const {
  if (bytes().empty()) return {};
  const auto [block_count, entry_count, piece_count] = shape().details;
  const Places at(shape(), type());
  const std::byte* const payload = packed_.payload();
  SparseArrays a = {shape().rows,
                    shape().cols,
                    block_count,
                    piece_count,
                    entry_count,
                    reinterpret_cast<const BlockStart*>(payload + at.blocks),
                    reinterpret_cast<const Piece*>(payload + at.pieces),
                    nullptr};
  if (type() == ElementType::kF32) {
    a.entries = reinterpret_cast<const Entry*>(payload + at.entries);
    return a;
  }
  a.narrow = {type(), at.has_short_columns, payload + at.columns,
              payload + at.values,
              type() == ElementType::kInt8
                  ? reinterpret_cast<const float*>(payload + at.row_scales)
                  : nullptr};
  return a;
}

ElementType SparseStorage::type() const {
  return !bytes().empty() && packed_.kind().version == kNarrowVersion
             ? static_cast<ElementType>(*packed_.payload())
             : ElementType::kF32;
}

absl::StatusOr<SparseStorage> SparseStorage::Allocate(
    const PackedShape& shape, const ValueFormat& format) {
  const bool is_narrow = format.type != ElementType::kF32;
  const Places at(shape, format.type);
  SparseStorage storage;
  NARROWMM_ASSIGN_OR_RETURN(
      storage.packed_, PackedBytes::Allocate({PackedType::kSparse,
                                              is_narrow ? kNarrowVersion : 1},
                                             shape, at.end));
  std::byte* const payload = storage.packed_.mutable_payload();
  if (is_narrow) WriteAt(payload, 0, static_cast<int64_t>(format.type));
  const absl::Span<const float> scales = format.row_scales;
  for (int64_t row = 0; row < shape.rows && !scales.empty(); ++row) {
    WriteAt(payload + at.row_scales, row, scales[scales.size() == 1 ? 0 : row]);
  }
  return storage;
}

void SparseStorage::Write(const Entry* entries, int64_t count, int64_t first) {
  const ElementType type = this->type();
  const Places at(shape(), type);
  std::byte* const payload = packed_.mutable_payload();
  if (type == ElementType::kF32) {
    std::copy_n(entries, count,
                reinterpret_cast<Entry*>(payload + at.entries) + first);
    return;
  }
  for (int64_t i = first; i < first + count; ++i) {
    const auto [col, value] = *entries++;
    if (at.has_short_columns) {
      WriteAt(payload + at.columns, i, static_cast<uint16_t>(col));
    } else {
      WriteAt(payload + at.columns, i, col);
    }
    if (type == ElementType::kInt8) {
      WriteAt(payload + at.values, i, static_cast<int8_t>(value));
    } else {
      WriteAt(payload + at.values, i,
              type == ElementType::kFp16 ? ToFloat16(value).bits
                                         : ToBFloat16(value).bits);
    }
  }
}

Entry EntryAt(const SparseArrays& a, int64_t index) {
  if (a.entries != nullptr) return a.entries[index];
  const void* const values = a.narrow.values;
  return {ColumnAt(a, index),
          a.narrow.type == ElementType::kFp16
              ? ToFloat(static_cast<const Float16*>(values)[index])
          : a.narrow.type == ElementType::kBf16
              ? ToFloat(static_cast<const BFloat16*>(values)[index])
              : static_cast<float>(static_cast<const int8_t*>(values)[index])};
}

}  // namespace narrowmm::internal
