#ifndef NARROWMM_SPMM_STRIPS_H_
#define NARROWMM_SPMM_STRIPS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/spmm/kernel.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm::internal {

// A strip of B that is larger than this is read where it lies, with
// prefetching.
constexpr int64_t kCachedStripBytes = int64_t{2} << 20;

inline int64_t CountStrips(const SparseKernels& kernels, int64_t cols) {
  return CeilDiv(cols, kernels.strip_vectors * kernels.lanes);
}

// About how long one core takes for each entry.
inline double EntryCycles(int64_t cols) {
  return 2 + static_cast<double>(cols) / 12;
}

// The dense operands, cut into strips of columns.
class Strips {
 public:
  // `rows` and `cols` are those of the sparse matrix.
  static absl::StatusOr<Strips> Check(int64_t rows, int64_t cols,
                                      MatrixView<const float> b,
                                      MatrixView<float> c,
                                      const SparseOptions& options,
                                      const Call& call);

  const SparseKernels& kernels() const { return *kernels_; }
  int64_t count() const { return CountStrips(*kernels_, b_.cols()); }
  Strip operator[](int64_t index) const;

  // One of `cuts` narrower strips that make up that one. It may have no
  // columns.
  Strip Cut(int64_t index, int64_t cut, int64_t cuts) const;

 private:
  const SparseKernels* kernels_ = nullptr;
  MatrixView<const float> b_;
  MatrixView<float> c_;
  SparseOptions options_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_STRIPS_H_
