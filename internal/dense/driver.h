// The driver of the dense families: it plans y = x * W^T, shares the tasks
// among threads, and calls the family back to pack and to multiply each tile.

#ifndef NARROWMM_INTERNAL_DENSE_DRIVER_H_
#define NARROWMM_INTERNAL_DENSE_DRIVER_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/internal/dense/panels.h"
#include "narrowmm/internal/dense/plan.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

struct DenseJob {
  const PackedPanels& weights;
  int64_t rows;  // M.
  Range cols;    // The channels to compute.
  Tiling tiling;
};

// Packs `rows` of the activations, one micro-panel of a tile, into `packed`.
// The staging starts on a cache line, and so does a tile's first micro-panel.
using PackMicroPanel =
    absl::FunctionRef<void(Range rows, std::byte* packed, std::byte* staging)>;
using ComputeTile = absl::FunctionRef<void(const Tile& tile)>;

// Covers each output with exactly one tile. Fails only for want of scratch, and
// then before any callback.
absl::Status RunDense(Call& call, const DenseJob& job, PackMicroPanel pack,
                      ComputeTile compute);

// The same, and then the activation on each tile's share of an f32 y, while
// that is in the cache.
absl::Status RunDense(Call& call, const DenseJob& job, const Output& output,
                      PackMicroPanel pack, ComputeTile compute);

// Lent scratch that is enough for any job of up to `rows` rows, with any of the
// tilings.
absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::initializer_list<Tiling> tilings,
                                         const Context* context);

// Lent scratch for just that job.
absl::StatusOr<size_t> DenseScratchBytes(const PackedPanels& weights,
                                         int64_t rows,
                                         std::optional<ChannelRange> channels,
                                         const Tiling& tiling,
                                         const Context* context);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_DRIVER_H_
