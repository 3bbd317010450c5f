// The checks that the dense families make before they touch an output.

#ifndef NARROWMM_INTERNAL_DENSE_CHECKS_H_
#define NARROWMM_INTERNAL_DENSE_CHECKS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/dense/panels.h"
#include "narrowmm/internal/dense/tile.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm::internal {

// The channels to compute, which must lie within the weights.
absl::StatusOr<Range> CheckChannels(const PackedPanels& weights,
                                    std::optional<ChannelRange> channels);

// Checks that x and y are sound, lie apart from each other and from the call's
// scratch, and fit `weights`. Returns the channels to compute.
absl::StatusOr<Range> CheckProduct(const Call& call, const Operand& x,
                                   const PackedPanels& weights,
                                   const Operand& y,
                                   std::optional<ChannelRange> channels);

// Checks `epilogue` and y's quantization, and puts them as kernels take them.
// y has passed CheckMatrix.
absl::StatusOr<Output> CheckedOutput(const Call& call, const OutputView& y,
                                     const Epilogue& epilogue);

// Both of the above.
absl::StatusOr<Output> CheckedOutput(const Call& call, const Operand& x,
                                     const PackedPanels& weights,
                                     const OutputView& y,
                                     const Epilogue& epilogue,
                                     std::optional<ChannelRange> channels);

inline Range OutputCols(const Output& output, const OutputView& y) {
  return {output.first_channel, output.first_channel + y.cols()};
}

// Checks that `out` can take the rows of `weights` from `first_row` on.
absl::Status CheckUnpack(const PackedPanels& weights, int64_t first_row,
                         const Operand& out);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_CHECKS_H_
