// Sums of the columns or rows of a matrix.
//
// A sum is off by at most 1e-6 of the sum of its terms' magnitudes, however
// many there are. Its bits depend on the matrix's shape, but not on its stride,
// the CPU or the executor. `out` shares no element with `in`, and an error
// leaves it untouched.

#ifndef NARROWMM_REDUCE_REDUCE_H_
#define NARROWMM_REDUCE_REDUCE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

struct ReduceOptions {
  float scale = 1.0f;
  // Whether to add to `out`. Otherwise it is never read.
  bool accumulate = false;
};

// out[c] = scale * (the sum of column c).
absl::Status SumColumns(MatrixView<const Float16> in, absl::Span<float> out,
                        const ReduceOptions& options = {},
                        Context* context = nullptr);
absl::Status SumColumns(MatrixView<const BFloat16> in, absl::Span<float> out,
                        const ReduceOptions& options = {},
                        Context* context = nullptr);
absl::Status SumColumns(MatrixView<const float> in, absl::Span<float> out,
                        const ReduceOptions& options = {},
                        Context* context = nullptr);

// out[r] = scale * (the sum of row r).
absl::Status SumRows(MatrixView<const Float16> in, absl::Span<float> out,
                     const ReduceOptions& options = {},
                     Context* context = nullptr);
absl::Status SumRows(MatrixView<const BFloat16> in, absl::Span<float> out,
                     const ReduceOptions& options = {},
                     Context* context = nullptr);
absl::Status SumRows(MatrixView<const float> in, absl::Span<float> out,
                     const ReduceOptions& options = {},
                     Context* context = nullptr);

// How much memory to lend `context` for either sum of a matrix of this shape.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, int64_t cols,
                                    const ReduceOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_REDUCE_REDUCE_H_
