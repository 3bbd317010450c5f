// y = x * W^T for fp16 or bf16 weights. Activations and sums are f32
// throughout.

#ifndef NARROWMM_GEMM_FP16_GEMM_FP16_H_
#define NARROWMM_GEMM_FP16_GEMM_FP16_H_

#include <cstddef>
#include <cstdint>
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
#include "narrowmm/internal/dense/panels.h"

namespace narrowmm {

// An N x K matrix of packed weights. It is immutable, so threads may share it,
// and its bytes are the same on every CPU. A move leaves a 0 x 0 matrix behind.
class Fp16Weights {
 public:
  using Options = DenseOptions;  // What its MatMul takes.

  // fp16 is kept as it is. From f32 or bf16 this is a conversion, which rounds
  // to nearest even. A NaN, an infinity or a magnitude from 65520 up is an
  // error that gives its position in `weights`.
  static absl::StatusOr<Fp16Weights> Pack(
      MatrixView<const Float16> weights, WeightOrder order = WeightOrder::kNByK,
      Context* context = nullptr);
  static absl::StatusOr<Fp16Weights> Pack(
      MatrixView<const float> weights, WeightOrder order = WeightOrder::kNByK,
      Context* context = nullptr);
  static absl::StatusOr<Fp16Weights> Pack(
      MatrixView<const BFloat16> weights,
      WeightOrder order = WeightOrder::kNByK, Context* context = nullptr);

  // See base/packed.h.
  static absl::StatusOr<Fp16Weights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  Fp16Weights() = default;

  int64_t rows() const { return packed_.rows(); }
  int64_t cols() const { return packed_.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }

  // Writes out.rows() rows of the N x K matrix, from `first_row` on.
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  // New weights whose row i is row channels[i] of these, in any order and with
  // repeats. Each gives the bits that it has in the full product.
  absl::StatusOr<Fp16Weights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit Fp16Weights(internal::PackedPanels packed)
      : packed_(std::move(packed)) {}

  internal::PackedPanels packed_;
};

// The same for bf16, which has the range of f32.
class Bf16Weights {
 public:
  using Options = DenseOptions;  // What its MatMul takes.

  // bf16 is kept as it is. From f32 this is a conversion, which rounds to
  // nearest even. A NaN, an infinity or a value that would round to one is an
  // error that gives its position in `weights`.
  static absl::StatusOr<Bf16Weights> Pack(
      MatrixView<const BFloat16> weights,
      WeightOrder order = WeightOrder::kNByK, Context* context = nullptr);
  static absl::StatusOr<Bf16Weights> Pack(
      MatrixView<const float> weights, WeightOrder order = WeightOrder::kNByK,
      Context* context = nullptr);
  static absl::StatusOr<Bf16Weights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  Bf16Weights() = default;

  int64_t rows() const { return packed_.rows(); }
  int64_t cols() const { return packed_.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }

  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  absl::StatusOr<Bf16Weights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit Bf16Weights(internal::PackedPanels packed)
      : packed_(std::move(packed)) {}

  internal::PackedPanels packed_;
};

// y = epilogue(x * W^T), where x is M x K and y is M x N. Each output is one
// chain of fused multiply-adds in ascending k. An error leaves y untouched.
absl::Status MatMul(MatrixView<const float> x, const Fp16Weights& weights,
                    MatrixView<float> y, const DenseOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const float> x, const Bf16Weights& weights,
                    MatrixView<float> y, const DenseOptions& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any MatMul with up to `rows` rows.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp16Weights& weights,
                                    const Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Bf16Weights& weights,
                                    const Context* context = nullptr);

// The same for one MatMul with just that many rows and these options, which is
// no more than it uses.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp16Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Bf16Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_FP16_GEMM_FP16_H_
