// Unpack, for the families whose kernels decode a chunk of a panel at a time.

#ifndef NARROWMM_INTERNAL_DENSE_UNPACK_H_
#define NARROWMM_INTERNAL_DENSE_UNPACK_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/dense/panels.h"

namespace narrowmm::internal {

// Checks the arguments, and writes out.rows() rows from `first_row` on. Packed
// column k goes to column order[k], if there is an order.
absl::Status UnpackByChunks(
    const PackedPanels& panels, MatrixView<float> out, int64_t first_row,
    absl::FunctionRef<void(const std::byte* panel, Range chunk,
                           UnpackedChunk& to)>
        unpack,
    const uint32_t* order = nullptr);

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_DENSE_UNPACK_H_
