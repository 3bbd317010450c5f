#ifndef NARROWMM_INTERNAL_DENSE_PANELS_H_
#define NARROWMM_INTERNAL_DENSE_PANELS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/packed_bytes.h"

namespace narrowmm::internal {

// How far apart panels of that size lie.
int64_t PanelStride(int64_t panel_bytes);

// The memory of packed dense weights: one panel for every kPanelCols rows of
// the N x K matrix, and then a trailer that belongs to them all. What these
// hold is each family's business.
class PackedPanels {
 public:
  static absl::StatusOr<PackedPanels> Allocate(PackedKind kind,
                                               const PackedShape& shape,
                                               int64_t panel_bytes,
                                               absl::string_view trailer = {});

  // Checks that `packed` is what Allocate would make.
  static absl::StatusOr<PackedPanels> Adopt(PackedBytes packed,
                                            int64_t panel_bytes,
                                            int64_t trailer_bytes = 0);

  // The same, for a type whose panels depend on K alone.
  static absl::StatusOr<PackedPanels> View(
      absl::string_view bytes, PackedType type,
      int64_t (*panel_bytes)(int64_t cols));

  // Zeros of the same kind and K, with the same trailer.
  absl::StatusOr<PackedPanels> WithRows(int64_t rows) const;

  int64_t rows() const { return packed_.shape().rows; }
  int64_t cols() const { return packed_.shape().cols; }
  uint32_t version() const { return packed_.kind().version; }
  const PackedShape& shape() const { return packed_.shape(); }
  const Modifiers& modifiers() const { return packed_.kind().modifiers; }
  int64_t count() const { return CeilDiv(rows(), kPanelCols); }
  absl::string_view bytes() const { return packed_.bytes(); }
  Panels view() const { return {packed_.payload(), stride_}; }
  absl::string_view trailer() const {
    return {
        reinterpret_cast<const char*>(packed_.payload()) + count() * stride_,
        static_cast<size_t>(trailer_bytes_)};
  }

  // The panel that holds `row`.
  const std::byte* PanelOf(int64_t row) const {
    return internal::PanelOf(view(), row);
  }
  std::byte* MutablePanelOf(int64_t row) {
    return packed_.mutable_payload() + row / kPanelCols * stride_;
  }

 private:
  PackedBytes packed_;
  int64_t stride_ = 0;
  int64_t trailer_bytes_ = 0;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_PANELS_H_
