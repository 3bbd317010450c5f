// The driver of the dense families: it cuts y = x * W^T into tiles, shares them
// among threads, and calls the family back to pack and to multiply each.

#ifndef NARROWMM_BASE_DENSE_H_
#define NARROWMM_BASE_DENSE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/kernel.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/panels.h"
#include "narrowmm/base/validate.h"

namespace narrowmm::internal {

// Checks that x and y are sound, disjoint, and fit each other and `weights`.
// Returns the channels to compute.
absl::StatusOr<Range> CheckProduct(const Operand& x,
                                   const PackedPanels& weights,
                                   const Operand& y,
                                   std::optional<ChannelRange> channels);

// CheckProduct and the checks on `epilogue`; then both, as kernels take them.
absl::StatusOr<Output> CheckedOutput(const Operand& x,
                                     const PackedPanels& weights,
                                     MatrixView<float> y,
                                     const Epilogue& epilogue,
                                     std::optional<ChannelRange> channels);

inline Range OutputCols(const Output& output, MatrixView<float> y) {
  return {output.first_channel, output.first_channel + y.cols()};
}

// How a kernel wants its activations.
struct Tiling {
  int rows;               // The most that it takes at once.
  int64_t row_bytes;      // The size of one packed row.
  int64_t tile_bytes;     // What a packed tile takes besides its rows.
  int64_t staging_bytes;  // Working memory for packing.
  bool on_amx = false;
};

// For kernels that take f32 activations as they are.
inline Tiling FloatTiling(int rows, int64_t cols) {
  return {rows, RoundUp(cols, kFloatRun) * int64_t{sizeof(float)}, 0, 0};
}

struct DenseJob {
  const PackedPanels& weights;
  int64_t rows;  // M.
  Range cols;    // The channels to compute.
  Tiling tiling;
};

// Packs `rows` of the activations, one tile's worth, into `packed`. Both
// pointers start on a cache line.
using PackTile =
    absl::FunctionRef<void(Range rows, std::byte* packed, std::byte* staging)>;
using ComputeTile = absl::FunctionRef<void(const Tile& tile)>;

// Covers each output with exactly one tile. Fails only for want of scratch, and
// then before any callback.
absl::Status RunDense(const DenseJob& job, Context* context, PackTile pack,
                      ComputeTile compute);

// Lent scratch that is enough for any job of up to `rows` rows, with any of the
// tilings.
absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::initializer_list<Tiling> tilings,
                                         const Context* context);

// Checks that `out` can take the rows of `weights` from `first_row` on.
absl::Status CheckUnpack(const PackedPanels& weights, int64_t first_row,
                         const Operand& out);

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_DENSE_H_
