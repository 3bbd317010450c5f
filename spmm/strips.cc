#include "narrowmm/spmm/strips.h"

#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

absl::StatusOr<Strips> Strips::Check(int64_t rows, int64_t cols,
                                     MatrixView<const float> b,
                                     MatrixView<float> c,
                                     const SparseOptions& options,
                                     const Call& call) {
  NARROWMM_RETURN_IF_ERROR(
      CheckOperands({"c", c}, {{"b", b}, {"bias", options.bias}}));
  if (b.rows() != cols) {
    return Invalid("b has ", b.rows(), " rows but a has ", cols, " columns");
  }
  NARROWMM_RETURN_IF_ERROR(CheckShape({"c", c}, rows, b.cols()));
  NARROWMM_RETURN_IF_ERROR(CheckOptional({"bias", options.bias}, rows, "rows"));
  NARROWMM_RETURN_IF_ERROR(CheckClamp(options.min, options.max));
  Strips strips;
  NARROWMM_ASSIGN_OR_RETURN(strips.kernels_, call.Choose<SparseKernels>());
  strips.b_ = b;
  strips.c_ = c;
  strips.options_ = options;
  return strips;
}

Strip Strips::operator[](int64_t index) const {
  // A C of more values than this comes from beyond L2.
  constexpr int64_t kCachedResults = int64_t{1} << 18;
  const Range vectors =
      EvenSplit(CeilDiv(b_.cols(), kernels_->lanes), count())[index];
  const int64_t first = vectors.begin * kernels_->lanes;
  const int64_t cols = Least(vectors.end * kernels_->lanes, b_.cols()) - first;
  const bool b_is_large =
      b_.rows() * cols * int64_t{sizeof(float)} > kCachedStripBytes;
  return {cols,
          b_.Cols(first, cols).data(),
          b_.stride(),
          false,
          b_is_large,
          c_.data() + first,
          c_.stride(),
          c_.rows() * c_.cols() > kCachedResults,
          options_.bias.empty() ? nullptr : options_.bias.data(),
          options_.accumulate,
          options_.min,
          options_.max};
}

Strip Strips::Cut(int64_t index, int64_t cut, int64_t cuts) const {
  Strip strip = (*this)[index];
  const int lanes = kernels_->lanes;
  const Range vectors = EvenSplit(CeilDiv(strip.cols, lanes), cuts)[cut];
  const int64_t first = Least(vectors.begin * lanes, strip.cols);
  strip.cols = Least(vectors.end * lanes, strip.cols) - first;
  // B has rows, or no row of A would be long enough to cut.
  strip.b += first;
  strip.c += first;
  return strip;
}

}  // namespace narrowmm::internal
