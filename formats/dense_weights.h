// Dense weights whose kind is known only when a file is read.

#ifndef NARROWMM_FORMATS_DENSE_WEIGHTS_H_
#define NARROWMM_FORMATS_DENSE_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/int4_block/int4_block.h"

namespace narrowmm {

class DenseWeights {
 public:
  using Options = DenseOptions;  // What its MatMul takes.

  // Later releases may add alternatives.
  using Variant = std::variant<Int4Weights, BlockInt8Weights, Int8Weights,
                               Int16Weights, Fp16Weights, Bf16Weights>;

  // Whether Import takes the tensor's type.
  static bool CanImport(const Tensor& tensor);

  // Loses nothing for these types:
  //
  //   Q4_0, Q4_1, Q4_K                    Int4Weights
  //   Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q5_K,
  //   Q6_K, IQ4_NL, IQ4_XS, MXFP4, NVFP4  BlockInt8Weights
  //   F16                                 Fp16Weights
  //   BF16                                Bf16Weights
  //
  // F32, F64 and npy's own types become Fp16Weights too, which is a conversion:
  // it rounds. A packed tensor is copied. Any other type is refused by name.
  // The result does not refer to the tensor.
  //
  // The weights carry the tensor's scale in their bytes. A product multiplies
  // alpha by it, and Unpack each value. Packed weights that carry one already
  // take no other.
  static absl::StatusOr<DenseWeights> Import(const Tensor& tensor,
                                             Context* context = nullptr);
  // The same with options.
  static absl::StatusOr<DenseWeights> ImportWith(const Tensor& tensor,
                                                 const ImportOptions& options,
                                                 Context* context = nullptr);

  // ImportWith for each ExpertOf the tensor, for MatMulExperts to take. It
  // refuses F64. The experts share one block of memory, which goes with the
  // last of them.
  static absl::StatusOr<std::vector<DenseWeights>> ImportExperts(
      const Tensor& tensor, const ImportOptions& options = {},
      Context* context = nullptr);

  // The View of whichever class the bytes are from.
  static absl::StatusOr<DenseWeights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  // Takes what a class's own factory returned.
  template <typename Weights>
  static absl::StatusOr<DenseWeights> From(absl::StatusOr<Weights> weights) {
    if (!weights.ok()) return std::move(weights).status();
    DenseWeights dense;
    dense.variant_ = *std::move(weights);
    return dense;
  }

  const Variant& variant() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return variant_;
  }
  int64_t rows() const;
  int64_t cols() const;
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND;
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  absl::StatusOr<DenseWeights> Select(absl::Span<const int64_t> channels) const;

 private:
  Variant variant_;
  // What experts view.
  std::shared_ptr<const internal::Buffer> shared_memory_;
};

// The MatMul and ScratchBytes of whichever class it is.
absl::Status MatMul(MatrixView<const float> x, const DenseWeights& weights,
                    MatrixView<float> y, const DenseOptions& options = {},
                    Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const DenseOptions& options,
                                    const Context* context = nullptr);

// MatMul that never quantizes x, for a layer whose activations have outliers:
// see BlockOptions::f32_activations. It refuses Int8Weights and Int16Weights.
absl::Status MatMulWithF32Activations(MatrixView<const float> x,
                                      const DenseWeights& weights,
                                      MatrixView<float> y,
                                      const DenseOptions& options = {},
                                      Context* context = nullptr);

namespace internal {
// The View of a packed tensor's data, which must have the tensor's shape. It is
// a copy if the tensor's scale or the options change the header.
absl::StatusOr<DenseWeights> ViewPacked(const Tensor& tensor,
                                        const ImportOptions& options = {});

// `weights` with the scale of `source` and the options in their header.
absl::StatusOr<DenseWeights> Modified(DenseWeights weights,
                                      const Tensor& source,
                                      const ImportOptions& options);

// make(ExpertOf(tensor, e)) for each e.
absl::StatusOr<std::vector<DenseWeights>> EachExpert(
    const Tensor& tensor,
    absl::FunctionRef<absl::StatusOr<DenseWeights>(const Tensor&)> make);

absl::Status MultiplyQuantized(const QuantizedActivations& x,
                               const DenseWeights& weights, MatrixView<float> y,
                               const DenseOptions& options, Context* context);
}  // namespace internal

// The same for QuantizedActivations, which only blockwise and int8 weights
// take. As a template it leaves an x of {} to the MatMul above.
template <typename X,
          typename = std::enable_if_t<std::is_same_v<X, QuantizedActivations>>>
absl::Status MatMul(const X& x, const DenseWeights& weights,
                    MatrixView<float> y, const DenseOptions& options = {},
                    Context* context = nullptr) {
  return internal::MultiplyQuantized(x, weights, y, options, context);
}

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_DENSE_WEIGHTS_H_
