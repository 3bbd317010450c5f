// Making packed weights of some channels of others.

#ifndef NARROWMM_INTERNAL_DENSE_SELECT_H_
#define NARROWMM_INTERNAL_DENSE_SELECT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/internal/dense/panels.h"

namespace narrowmm::internal {

// Neighbouring rows of a panel, in which each channel has `width` bytes.
struct RowsOfWidth {
  int width;  // 1, 2 or 4; or 0 for no rows.
  int64_t bytes;
};

// What a panel holds: `rows`, one after another and over and over, but for a
// gap that belongs to no channel. The last may be cut short.
struct PanelPattern {
  int64_t panel_bytes;
  RowsOfWidth rows[3];
  Range gap = {0, 0};  // It lies between two of the rows.
};

// Row i of the result is row channels[i] of `from`. The gap has zeros.
absl::StatusOr<PackedPanels> SelectChannels(const PackedPanels& from,
                                            const PanelPattern& pattern,
                                            absl::Span<const int64_t> channels);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_SELECT_H_
