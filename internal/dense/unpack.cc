#include "narrowmm/internal/dense/unpack.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/dense/checks.h"
#include "narrowmm/internal/runtime/float_mode.h"

namespace narrowmm::internal {

absl::Status UnpackByChunks(
    const PackedPanels& panels, MatrixView<float> out, int64_t first_row,
    absl::FunctionRef<void(const std::byte* panel, Range chunk,
                           UnpackedChunk& to)>
        unpack,
    const uint32_t* order) {
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckUnpack(panels, first_row, {"out", out}));
  if (out.empty()) return absl::OkStatus();
  // A damaged order may leave out a column.
  for (int64_t r = 0; r < out.rows() && order != nullptr; ++r) {
    std::fill_n(out.row(r), out.cols(), 0);
  }
  const Range wanted = {first_row, first_row + out.rows()};
  const float scale = panels.modifiers().scale;
  alignas(kCacheLine) UnpackedChunk values;
  for (int64_t n = first_row / kPanelCols * kPanelCols; n < wanted.end;
       n += kPanelCols) {
    const Range rows = Intersection({n, n + kPanelCols}, wanted);
    for (int64_t k = 0; k < out.cols(); k += kUnpackedCols) {
      const Range chunk = {k, Least(k + kUnpackedCols, out.cols())};
      unpack(panels.PanelOf(n), chunk, values);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t i = 0; i < Size(chunk); ++i) {
          out(row - first_row, order != nullptr ? order[k + i] : k + i) =
              scale * values[i][row - n];
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::internal
