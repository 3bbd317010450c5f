// y = x * W^T for floating-point weights. Products and sums are f32.

#ifndef NARROWMM_GEMM_FP16_GEMM_FP16_H_
#define NARROWMM_GEMM_FP16_GEMM_FP16_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/access.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/internal/dense/panels.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// An N x K matrix of packed weights, each a `Stored`. It is immutable, so
// threads may share it, and its bytes are the same on every CPU. A move leaves
// a 0 x 0 matrix behind.
template <typename Stored>
class FloatWeights {
 public:
  // What its MatMul takes.
  using Options = std::conditional_t<std::is_same_v<Stored, BFloat16>,
                                     Bf16Options, DenseOptions>;

  // A value that `Stored` cannot hold exactly is rounded to nearest even. A
  // NaN, an infinity or a value that would round to one is an error that gives
  // its position in `weights`. For fp16 that is a magnitude from 65520 up.
  static absl::StatusOr<FloatWeights> Pack(
      MatrixView<const float> weights, WeightOrder order = WeightOrder::kNByK,
      Context* context = nullptr);
  static absl::StatusOr<FloatWeights> Pack(
      MatrixView<const Float16> weights, WeightOrder order = WeightOrder::kNByK,
      Context* context = nullptr);
  static absl::StatusOr<FloatWeights> Pack(
      MatrixView<const BFloat16> weights,
      WeightOrder order = WeightOrder::kNByK, Context* context = nullptr);

  // See base/packed.h.
  static absl::StatusOr<FloatWeights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  FloatWeights() = default;

  int64_t rows() const { return packed_.rows(); }
  int64_t cols() const { return packed_.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }

  // Writes out.rows() rows of the N x K matrix, from `first_row` on.
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  // New weights whose row i is row channels[i] of these, in any order and with
  // repeats. Each gives the bits that it has in the full product.
  absl::StatusOr<FloatWeights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit FloatWeights(internal::PackedPanels packed)
      : packed_(std::move(packed)) {}

  internal::PackedPanels packed_;
};

using Fp16Weights = FloatWeights<Float16>;
using Bf16Weights = FloatWeights<BFloat16>;
using F32Weights = FloatWeights<float>;
extern template class FloatWeights<Float16>;
extern template class FloatWeights<BFloat16>;
extern template class FloatWeights<float>;

// y = epilogue(x * W^T), where x is M x K and y is M x N. Each output is one
// chain of fused multiply-adds in ascending k, unless the options say
// otherwise. An error leaves y untouched.
template <typename Stored>
absl::Status MatMul(FloatView x, const FloatWeights<Stored>& weights,
                    OutputView y,
                    const typename FloatWeights<Stored>::Options& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any MatMul with up to `rows` rows.
template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const FloatWeights<Stored>& weights,
                                    const Context* context = nullptr);

// The same for one MatMul with just that many rows and these options, which is
// no more than it uses.
template <typename Stored>
absl::StatusOr<size_t> ScratchBytes(
    int64_t rows, const FloatWeights<Stored>& weights,
    const typename FloatWeights<Stored>::Options& options,
    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_FP16_GEMM_FP16_H_
