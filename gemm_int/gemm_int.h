// y = x * W^T for int8 and int16 weights. The integer sums are exact for every
// value and every K: they neither saturate nor wrap.

#ifndef NARROWMM_GEMM_INT_GEMM_INT_H_
#define NARROWMM_GEMM_INT_GEMM_INT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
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
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/output_view.h"
#include "narrowmm/quantize/quantize.h"

namespace narrowmm {

struct IntOptions;

enum class Scaling { kPerChannel, kPerTensor };

struct IntPacking {
  Scaling scaling = Scaling::kPerChannel;
  WeightOrder order = WeightOrder::kNByK;
};

// An N x K matrix of packed weights. Each is a code, less its channel's zero
// point if it has one, times that channel's scale. It is immutable, so threads
// may share it, and its bytes are the same on every CPU. A move leaves a 0 x 0
// matrix behind. K may be up to 2^31.
template <typename Int>
class IntWeights {
 public:
  using Options = IntOptions;  // What its MatMul takes.

  // int8 maps the largest magnitude to 127. int16 keeps the L2 norm of a
  // channel's codes below 46,340, which lets products with f32 activations sum
  // in 32 bits. A NaN or an infinity is an error that gives its position.
  static absl::StatusOr<IntWeights> Quantize(
      MatrixView<const float> weights, Scaling scaling = Scaling::kPerChannel,
      Context* context = nullptr);
  static absl::StatusOr<IntWeights> Quantize(
      MatrixView<const Float16> weights, Scaling scaling = Scaling::kPerChannel,
      Context* context = nullptr);
  static absl::StatusOr<IntWeights> Quantize(
      MatrixView<const BFloat16> weights,
      Scaling scaling = Scaling::kPerChannel, Context* context = nullptr);

  // The same for either order. An error's position is that in `weights`.
  static absl::StatusOr<IntWeights> QuantizeWith(
      MatrixView<const float> weights, const IntPacking& packing,
      Context* context = nullptr);
  static absl::StatusOr<IntWeights> QuantizeWith(
      MatrixView<const Float16> weights, const IntPacking& packing,
      Context* context = nullptr);
  static absl::StatusOr<IntWeights> QuantizeWith(
      MatrixView<const BFloat16> weights, const IntPacking& packing,
      Context* context = nullptr);

  // Takes any codes, with one finite scale or one for each channel. Where int16
  // codes are large enough that a sum might pass 32 bits, a product takes
  // about twice as long.
  static absl::StatusOr<IntWeights> FromCodes(MatrixView<const Int> codes,
                                              absl::Span<const float> scales);

  // The same for codes as ONNX's MatMulInteger has them: signed or unsigned, in
  // either order, and with no zero point, one, or one for each channel.
  // Unsigned codes and their zero points are stored less half their range.
  // int16 weights can have only a zero point that is then 0.
  using Unsigned = std::make_unsigned_t<Int>;
  static absl::StatusOr<IntWeights> FromCodesWith(
      MatrixView<const Int> codes, absl::Span<const float> scales,
      absl::Span<const Int> zero_points,
      WeightOrder order = WeightOrder::kNByK);
  static absl::StatusOr<IntWeights> FromCodesWith(
      MatrixView<const Unsigned> codes, absl::Span<const float> scales,
      absl::Span<const Unsigned> zero_points,
      WeightOrder order = WeightOrder::kNByK);

  // See base/packed.h.
  static absl::StatusOr<IntWeights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  IntWeights() = default;

  int64_t rows() const { return packed_.rows(); }
  int64_t cols() const { return packed_.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }
  // `row` must be below rows().
  float scale(int64_t row) const;
  int32_t zero_point(int64_t row) const;

  // Writes out.rows() rows from `first_row` on, as values or as codes.
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;
  absl::Status Unpack(MatrixView<Int> out, int64_t first_row = 0) const;

  // New weights whose row i is row channels[i] of these, in any order and with
  // repeats. Each gives the bits that it has in the full product.
  absl::StatusOr<IntWeights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit IntWeights(internal::PackedPanels packed)
      : packed_(std::move(packed)) {}

  internal::PackedPanels packed_;
};

using Int8Weights = IntWeights<int8_t>;
using Int16Weights = IntWeights<int16_t>;
extern template class IntWeights<int8_t>;
extern template class IntWeights<int16_t>;

struct IntOptions {
  Epilogue epilogue = {};
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;
  // A floating-point x is quantized by this to the weights' type, as Quantize
  // does it. Unless it is set, each row gets a scale of its own, by the rule
  // for weights, and a NaN or an infinity makes that row of y NaN.
  //
  // For an integer x, this says what its codes stand for: themselves unless
  // set.
  std::optional<Quantization> activations = std::nullopt;
};

// y = epilogue(x * W^T), where x is M x K and y is M x N. An error leaves y
// untouched.
absl::Status MatMul(FloatView x, const Int8Weights& weights, OutputView y,
                    const IntOptions& options = {}, Context* context = nullptr);
absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(FloatView x, const Int16Weights& weights, OutputView y,
                    const IntOptions& options = {}, Context* context = nullptr);
absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    OutputView y, const IntOptions& options = {},
                    Context* context = nullptr);

// The same for an x that is symmetric with one block for each row. It gives the
// bits that the f32 x would. `options.activations` is not used.
absl::Status MatMul(const QuantizedActivations& x, const Int8Weights& weights,
                    OutputView y, const IntOptions& options = {},
                    Context* context = nullptr);

struct RawSumOptions {
  // All of them unless set.
  std::optional<ChannelRange> channels = std::nullopt;
  int32_t zero_point = 0;
  // Empty, or one for each row of x, in which case `zero_point` must be 0.
  absl::Span<const int32_t> row_zero_points = {};
};

// y = (x - its zero point) * (codes - theirs)^T, with no scale. int32 output is
// an error if any values of the two types could overflow it at this K. With no
// zero points that is past K = 131,071 for int8 x, 65,793 for uint8 and 1 for
// int16. Bytes with any zero points fit up to K = 33,025.
absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const int8_t> x, const Int8Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const uint8_t> x, const Int8Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    MatrixView<int32_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);
absl::Status MatMul(MatrixView<const int16_t> x, const Int16Weights& weights,
                    MatrixView<int64_t> y, const RawSumOptions& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any MatMul with up to `rows` rows.
template <typename Int>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const IntWeights<Int>& weights,
                                    const Context* context = nullptr);

// The same for one MatMul with just that many rows and these options, which is
// no more than it uses. Of RawSumOptions, only the channels matter.
template <typename Int>
absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const IntWeights<Int>& weights,
                                    const IntOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_INT_GEMM_INT_H_
