// Dense weights in any format, for programs that learn it only at run time.

#ifndef NARROWMM_FORMATS_DENSE_WEIGHTS_H_
#define NARROWMM_FORMATS_DENSE_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/formats/importer.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/formats/weight_format.h"
#include "narrowmm/gemm_fp16/fp8.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/internal/any_weights/any_weights.h"
#include "narrowmm/quantize/matmul_options.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

namespace internal {
struct DenseState;
}  // namespace internal

// An N x K matrix of packed weights. It is immutable, so threads may share it,
// and copies share the memory. A move leaves a 0 x 0 matrix behind.
//
// Its bytes() are those of a family's own class, whose View takes them.
class DenseWeights {
 public:
  using Options = MatMulOptions;  // What its MatMul takes.

  // Quantizes or rounds values as the format's own class does. A GGUF type
  // needs rows of whole blocks, and gets a least-squares fit of our own. Where
  // its scales lack the range, the weights carry a power of two as their scale.
  // Some formats can only be imported: see FormatTraits::can_be_packed.
  static absl::StatusOr<DenseWeights> Pack(MatrixView<const float> values,
                                           const WeightFormat& format,
                                           const PackOptions& options = {},
                                           Context* context = nullptr);
  static absl::StatusOr<DenseWeights> Pack(MatrixView<const Float16> values,
                                           const WeightFormat& format,
                                           const PackOptions& options = {},
                                           Context* context = nullptr);
  static absl::StatusOr<DenseWeights> Pack(MatrixView<const BFloat16> values,
                                           const WeightFormat& format,
                                           const PackOptions& options = {},
                                           Context* context = nullptr);

  // Whether Import takes the tensor's type.
  static bool CanImport(const Tensor& tensor);

  // F16, BF16, GGUF's quantized types and a checkpoint's quantized layers lose
  // nothing. F32, F64 and npy's own types are rounded to fp16. They become f32
  // instead if fp16 cannot hold a value, or would leave some row with a
  // relative L2 error above 1e-3. A packed tensor is copied. Any other type is
  // refused by name. The result does not refer to the tensor.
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

  // ImportWith for each ExpertOf the tensor, for MatMulExperts to take. All get
  // one format. It refuses F64. The experts share one block of memory, which
  // goes with the last of them.
  static absl::StatusOr<std::vector<DenseWeights>> ImportExperts(
      const Tensor& tensor, const ImportOptions& options = {},
      Context* context = nullptr);

  // See base/packed.h.
  static absl::StatusOr<DenseWeights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  // Takes what a family's own factory returned.
  template <typename Weights>
  static absl::StatusOr<DenseWeights> From(absl::StatusOr<Weights> weights) {
    if (!weights.ok()) return std::move(weights).status();
    if (weights->bytes().empty()) return DenseWeights();
    const auto owner = std::make_shared<const Weights>(*std::move(weights));
    return Adopt(owner->bytes(), owner);
  }

  DenseWeights() = default;

  // Q4_0, Q4_1 and Q8_0 have the very bytes of int4 or int8 in blocks of 32, so
  // that is what a View of them reports.
  WeightFormat format() const;
  int64_t rows() const { return any().rows; }
  int64_t cols() const { return any().cols; }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return any().bytes;
  }

  // Writes out.rows() rows from `first_row` on.
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  // New weights whose row i is row channels[i] of these, in any order and with
  // repeats. Each gives the bits that it has in the full product.
  absl::StatusOr<DenseWeights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::DenseState;
  friend internal::AnyWeights internal::AnyOf<>(const DenseWeights& weights);

  // A View that keeps `owner` alive.
  static absl::StatusOr<DenseWeights> Adopt(absl::string_view bytes,
                                            std::shared_ptr<const void> owner);
  const internal::AnyWeights& any() const;

  std::shared_ptr<const internal::DenseState> state_;  // Null for 0 x 0.
};

template <>
inline internal::AnyWeights internal::AnyOf(const DenseWeights& weights) {
  return weights.any();
}

// y = epilogue(x * W^T), where x is M x K and y is M x N. Each has the contract
// and the bits of the format's own MatMul. An x that the format does not take
// is an error.
absl::Status MatMul(FloatView x, const DenseWeights& weights, OutputView y,
                    const MatMulOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(const QuantizedActivations& x, const DenseWeights& weights,
                    OutputView y, const MatMulOptions& options = {},
                    Context* context = nullptr);

// For int8 with whole rows, and int16: see gemm_int/gemm_int.h.
using IntegerRows =
    std::variant<MatrixView<const int8_t>, MatrixView<const uint8_t>,
                 MatrixView<const int16_t>>;
using IntegerSums = std::variant<MatrixView<int32_t>, MatrixView<int64_t>>;
absl::Status MatMul(const IntegerRows& x, const DenseWeights& weights,
                    OutputView y, const MatMulOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(const IntegerRows& x, const DenseWeights& weights,
                    const IntegerSums& y, const RawSumOptions& options = {},
                    Context* context = nullptr);

// MatMul with options.f32_activations, for a layer whose x has outliers.
absl::Status MatMulWithF32Activations(FloatView x, const DenseWeights& weights,
                                      OutputView y, MatMulOptions options = {},
                                      Context* context = nullptr);

// How much memory to lend `context` for any MatMul with up to `rows` rows.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const Context* context = nullptr);
// The same for one MatMul with just that many rows and these options.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const MatMulOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_FORMATS_DENSE_WEIGHTS_H_
