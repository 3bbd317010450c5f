#include "narrowmm/base/panels.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include "narrowmm/base/status.h"

namespace narrowmm::internal {

absl::StatusOr<PackedPanels> PackedPanels::Allocate(int64_t rows, int64_t cols,
                                                    int64_t panel_bytes) {
  PackedPanels panels;
  panels.rows_ = rows;
  panels.cols_ = cols;
  // An odd number of lines keeps panels that are read side by side out of each
  // other's cache sets.
  panels.stride_ = (CeilDiv(panel_bytes, kCacheLine) | 1) * kCacheLine;
  NARROWMM_ASSIGN_OR_RETURN(panels.buffer_, Buffer::Allocate(panels.bytes()));
  std::memset(panels.buffer_.data(), 0, panels.bytes());
  return panels;
}

PackedPanels& PackedPanels::operator=(PackedPanels&& other) noexcept {
  buffer_ = std::move(other.buffer_);
  rows_ = std::exchange(other.rows_, 0);
  cols_ = std::exchange(other.cols_, 0);
  stride_ = other.stride_;
  return *this;
}

}  // namespace narrowmm::internal
