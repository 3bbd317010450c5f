#ifndef NARROWMM_BASE_PANELS_H_
#define NARROWMM_BASE_PANELS_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/kernel.h"

namespace narrowmm::internal {

// The memory of packed dense weights: one panel for every kPanelCols rows of
// the N x K matrix. What a panel holds is each family's business.
class PackedPanels {
 public:
  // Zero-filled, so that padding is the same on every run.
  static absl::StatusOr<PackedPanels> Allocate(int64_t rows, int64_t cols,
                                               int64_t panel_bytes);

  PackedPanels() = default;
  // Both leave a 0 x 0 matrix behind.
  PackedPanels(PackedPanels&& other) noexcept { *this = std::move(other); }
  PackedPanels& operator=(PackedPanels&& other) noexcept;

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  int64_t count() const { return CeilDiv(rows_, kPanelCols); }
  size_t bytes() const { return count() * stride_; }
  Panels view() const { return {buffer_.data(), stride_}; }

  // The panel that holds `row`.
  const std::byte* PanelOf(int64_t row) const {
    return buffer_.data() + row / kPanelCols * stride_;
  }
  std::byte* MutablePanelOf(int64_t row) {
    return buffer_.data() + row / kPanelCols * stride_;
  }

 private:
  Buffer buffer_;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t stride_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_PANELS_H_
