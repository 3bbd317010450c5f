#include "narrowmm/internal/dense/panels.h"

#include <cstdint>
#include <utility>

#include "narrowmm/base/status.h"

namespace narrowmm::internal {

// Panels are read side by side. An odd number of lines keeps them out of each
// other's cache sets. Near a multiple of 128 KiB apart, a Xeon reads them from
// memory up to a quarter slower.
int64_t PanelStride(int64_t panel_bytes) {
  constexpr int64_t kPeriod = (128 << 10) / kCacheLine;
  constexpr int64_t kClearance = 21;
  const int64_t lines = CeilDiv(panel_bytes, kCacheLine) | 1;
  const int64_t multiple = (lines + kClearance) / kPeriod * kPeriod;
  return (multiple == 0 ? lines : Most(lines, multiple + kClearance)) *
         kCacheLine;
}

absl::StatusOr<PackedPanels> PackedPanels::Allocate(PackedKind kind,
                                                    const PackedShape& shape,
                                                    int64_t panel_bytes,
                                                    absl::string_view trailer) {
  const int64_t all_panels =
      CeilDiv(shape.rows, kPanelCols) * PanelStride(panel_bytes);
  const auto trailer_bytes = static_cast<int64_t>(trailer.size());
  NARROWMM_ASSIGN_OR_RETURN(
      PackedBytes packed,
      PackedBytes::Allocate(kind, shape, all_panels + trailer_bytes));
  trailer.copy(reinterpret_cast<char*>(packed.mutable_payload()) + all_panels,
               trailer.size());
  return Adopt(std::move(packed), panel_bytes, trailer_bytes);
}

absl::StatusOr<PackedPanels> PackedPanels::Adopt(PackedBytes packed,
                                                 int64_t panel_bytes,
                                                 int64_t trailer_bytes) {
  PackedPanels panels;
  panels.packed_ = std::move(packed);
  panels.stride_ = PanelStride(panel_bytes);
  panels.trailer_bytes_ = trailer_bytes;
  NARROWMM_RETURN_IF_ERROR(panels.packed_.CheckPayloadBytes(
      panels.count() * panels.stride_ + trailer_bytes));
  return panels;
}

absl::StatusOr<PackedPanels> PackedPanels::View(
    absl::string_view bytes, PackedType type,
    int64_t (*panel_bytes)(int64_t cols)) {
  NARROWMM_ASSIGN_OR_RETURN(PackedBytes packed, PackedBytes::View(bytes, type));
  const PackedShape shape = packed.shape();
  if ((shape.details[0] | shape.details[1] | shape.details[2]) != 0) {
    return Damaged("header");
  }
  return Adopt(std::move(packed), panel_bytes(shape.cols));
}

absl::StatusOr<PackedPanels> PackedPanels::WithRows(int64_t rows) const {
  // A default matrix has no header, and no row to choose.
  if (bytes().empty()) return PackedPanels();
  PackedShape shape = packed_.shape();
  shape.rows = rows;
  // A stride is its own PanelStride.
  return Allocate(packed_.kind(), shape, stride_, trailer());
}

}  // namespace narrowmm::internal
