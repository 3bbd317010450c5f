#include "narrowmm/internal/dense/select.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "narrowmm/internal/runtime/owned_matrix.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {
namespace {

// One channel of a panel.
template <typename Byte>
struct Place {
  Byte* panel;
  int64_t lane;
};

struct Move {
  Place<const std::byte> from;
  Place<std::byte> to;
  // A channel is a few bytes of each line, which no hardware prefetcher follows
  // for long enough. So the next is fetched while this one is copied.
  Place<const std::byte> next;
};

template <int kWidth>
void CopyRows(const Move& move, Range bytes) {
  const std::byte* const from = move.from.panel + move.from.lane * kWidth;
  const std::byte* const next = move.next.panel + move.next.lane * kWidth;
  std::byte* const to = move.to.panel + move.to.lane * kWidth;
#pragma GCC unroll 4
  for (int64_t at = bytes.begin; at < bytes.end; at += kWidth * kPanelCols) {
    __builtin_prefetch(next + at, /*rw=*/0, /*locality=*/2);
    std::memcpy(to + at, from + at, kWidth);
  }
}

void CopyChannel(const Move& move, const PanelPattern& pattern) {
  for (int64_t at = 0; at < pattern.panel_bytes;) {
    for (const RowsOfWidth& rows : pattern.rows) {
      if (at == pattern.gap.begin) at = pattern.gap.end;
      const Range bytes = {at, Least(at + rows.bytes, pattern.panel_bytes)};
      if (rows.width == 1) CopyRows<1>(move, bytes);
      if (rows.width == 2) CopyRows<2>(move, bytes);
      if (rows.width == 4) CopyRows<4>(move, bytes);
      at = bytes.end;
    }
  }
}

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

  // In the order of the source, each of its lines comes from memory once.
  NARROWMM_ASSIGN_OR_RETURN(auto memory,
                            OwnedMatrix<int64_t>::Allocate(1, count));
  int64_t* const order = memory.view().data();
  std::iota(order, order + count, 0);
  std::sort(order, order + count,
            [&](int64_t a, int64_t b) { return channels[a] < channels[b]; });
  const auto source = [&](int64_t i) {
    const int64_t channel = channels[order[Least(i, count - 1)]];
    return Place<const std::byte>{from.PanelOf(channel), channel % kPanelCols};
  };
  for (int64_t i = 0; i < count; ++i) {
    CopyChannel({source(i),
                 {to.MutablePanelOf(order[i]), order[i] % kPanelCols},
                 source(i + 1)},
                pattern);
  }
  return to;
}

}  // namespace narrowmm::internal
