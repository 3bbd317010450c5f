#include "narrowmm/internal/dense/select.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

// Memory gives its bandwidth only to several streams.
constexpr int kStreams = 4;
// So much of each panel is done at a time, which keeps the new ones in L2.
constexpr int64_t kChunkBytes = 4096;

// One channel of a panel.
template <typename Byte>
struct Place {
  Byte* panel;
  int64_t lane;
};

struct Move {
  Place<const std::byte> from;
  Place<std::byte> to;
};

// `moves` has kStreams to do, and then as many to prefetch for: no hardware
// prefetcher follows such short streams.
template <int kWidth>
void CopyRows(const Move* moves, Range bytes) {
  const std::byte* from[2 * kStreams];
  std::byte* to[kStreams];
  for (int i = 0; i < 2 * kStreams; ++i) {
    from[i] = moves[i].from.panel + moves[i].from.lane * kWidth;
    if (i < kStreams) to[i] = moves[i].to.panel + moves[i].to.lane * kWidth;
  }
  for (int64_t at = bytes.begin; at < bytes.end; at += kWidth * kPanelCols) {
    for (int i = 0; i < kStreams; ++i) {
      __builtin_prefetch(from[kStreams + i] + at);
      std::memcpy(to[i] + at, from[i] + at, kWidth);
    }
  }
}

// A place in a panel, between two of its rows.
class PatternCursor {
 public:
  explicit PatternCursor(const PanelPattern& pattern) : pattern_(pattern) {}

  bool done() const { return at_ >= pattern_.panel_bytes; }

  // Copies rows until it has passed about so many bytes.
  void Copy(const Move* moves, int64_t bytes) {
    for (const int64_t end = Least(at_ + bytes, pattern_.panel_bytes);
         at_ < end;) {
      if (left_ == 0) {
        rows_ = rows_ + 1 == std::size(pattern_.rows) ? 0 : rows_ + 1;
        left_ = pattern_.rows[rows_].bytes;
        if (at_ == pattern_.gap.begin) at_ = pattern_.gap.end;
        continue;
      }
      const int width = pattern_.rows[rows_].width;
      const int64_t row_bytes = width * kPanelCols;
      const Range rows = {
          at_, at_ + Least(left_, (end - at_ + row_bytes - 1) & -row_bytes)};
      if (width == 1) CopyRows<1>(moves, rows);
      if (width == 2) CopyRows<2>(moves, rows);
      if (width == 4) CopyRows<4>(moves, rows);
      at_ = rows.end;
      left_ -= Size(rows);
    }
  }

 private:
  const PanelPattern& pattern_;
  size_t rows_ = 0;
  int64_t left_ = pattern_.rows[0].bytes;
  int64_t at_ = 0;
};

}  // namespace

absl::StatusOr<PackedPanels> SelectChannels(
    const PackedPanels& from, const PanelPattern& pattern,
    absl::Span<const int64_t> channels) {
  const Operand list("channels", channels);
  NARROWMM_RETURN_IF_ERROR(CheckMatrix(list));
  const int64_t count = list.cols;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("the selection", count, from.cols()));
  for (int64_t i = 0; i < count; ++i) {
    if (channels[i] < 0 || channels[i] >= from.rows()) {
      return Invalid("channels[", i, "] is ", channels[i],
                     ", but the weights have ", from.rows());
    }
  }
  NARROWMM_ASSIGN_OR_RETURN(PackedPanels to, from.WithRows(count));

  if (count == 0) return to;

  // In the order of the source, each of its lines comes from memory once. The
  // last move is repeated, to fill its group and the one that is prefetched.
  const int64_t padded = RoundUp(count, kStreams) + kStreams;
  NARROWMM_ASSIGN_OR_RETURN(auto memory,
                            OwnedMatrix<Move>::Allocate(1, padded));
  Move* const moves = memory.view().data();
  for (int64_t i = 0; i < count; ++i) {
    moves[i] = {{from.PanelOf(channels[i]), channels[i] % kPanelCols},
                {to.MutablePanelOf(i), i % kPanelCols}};
  }
  std::sort(moves, moves + count, [](const Move& a, const Move& b) {
    return a.from.panel < b.from.panel;
  });
  std::fill(moves + count, moves + padded, moves[count - 1]);

  for (PatternCursor start(pattern); !start.done();) {
    int64_t i = 0;
    for (; i + kStreams < count; i += kStreams) {
      PatternCursor(start).Copy(moves + i, kChunkBytes);
    }
    start.Copy(moves + i, kChunkBytes);
  }
  return to;
}

}  // namespace narrowmm::internal
