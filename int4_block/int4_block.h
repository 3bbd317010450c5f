// y = x * W^T for 4-bit weights with parameters per block along K.

#ifndef NARROWMM_INT4_BLOCK_INT4_BLOCK_H_
#define NARROWMM_INT4_BLOCK_INT4_BLOCK_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/functional/function_ref.h"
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
#include "narrowmm/internal/blockwise/weights.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// What a code q from 0 to 15 stands for. Each block of each output channel has
// a scale s, which may be negative, and in two of the forms a shift: z or m.
enum class Int4Form {
  kSymmetric,  // s * (q - 8)
  kZeroPoint,  // s * (q - z), where z need not be an integer
  kOffset,     // s * q + m
};

struct Int4Format {
  // 16, 32, 64, 128, 256, 512 or kWholeRow. A row's last block may be short.
  int64_t block = 32;
  Int4Form form = Int4Form::kSymmetric;
};

struct Int4Packing {
  Int4Format format = {};
  WeightOrder order = WeightOrder::kNByK;
  // Empty, or for each of the K columns what its squared error counts for:
  // finite, not negative, and in any unit. The mean squares of real activations
  // serve best. The search is then wider, and takes several times as long.
  absl::Span<const float> importance = {};
};

// An N x K matrix of packed weights. It is immutable, so threads may share it,
// and its bytes are the same on every CPU. A move leaves a 0 x 0 matrix behind.
class Int4Weights {
 public:
  using Options = BlockOptions;  // What its MatMul takes.

  // Searches each block for the parameters with the least squared error. They
  // are stored as fp16, unless the largest weight is below 2^-11 or above 2^15,
  // or a row that is not all zeros stays below 2^-17.
  // A NaN or a magnitude above 2^120 is an error that gives its position.
  static absl::StatusOr<Int4Weights> Quantize(MatrixView<const float> weights,
                                              Int4Format format = {},
                                              Context* context = nullptr);
  static absl::StatusOr<Int4Weights> Quantize(MatrixView<const Float16> weights,
                                              Int4Format format = {},
                                              Context* context = nullptr);
  static absl::StatusOr<Int4Weights> Quantize(
      MatrixView<const BFloat16> weights, Int4Format format = {},
      Context* context = nullptr);

  // The same with more choices. An error's position is that in `weights`.
  static absl::StatusOr<Int4Weights> QuantizeWith(
      MatrixView<const float> weights, const Int4Packing& packing,
      Context* context = nullptr);
  static absl::StatusOr<Int4Weights> QuantizeWith(
      MatrixView<const Float16> weights, const Int4Packing& packing,
      Context* context = nullptr);
  static absl::StatusOr<Int4Weights> QuantizeWith(
      MatrixView<const BFloat16> weights, const Int4Packing& packing,
      Context* context = nullptr);

  // Takes weights that are already quantized, and loses nothing. `codes` has
  // one code in each byte. `scales` has a row for each channel and a column for
  // each block, as has `shifts` unless the form is symmetric. All must be
  // finite.
  static absl::StatusOr<Int4Weights> FromCodes(
      MatrixView<const uint8_t> codes, Int4Format format,
      MatrixView<const float> scales, MatrixView<const float> shifts = {});

  // FromCodes for a source in some other layout, with no second copy of it.
  // `read` fills the spans for one row, and may be asked for a row again.
  using RowReader = absl::FunctionRef<void(
      int64_t row, absl::Span<uint8_t> codes, absl::Span<float> scales,
      absl::Span<float> shifts)>;
  static absl::StatusOr<Int4Weights> FromRows(int64_t rows, int64_t cols,
                                              Int4Format format,
                                              RowReader read);

  // See base/packed.h.
  static absl::StatusOr<Int4Weights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  Int4Weights() = default;

  int64_t rows() const { return packed_.panels.rows(); }
  int64_t cols() const { return packed_.panels.cols(); }
  Int4Format format() const;
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.panels.bytes();
  }

  // Writes out.rows() rows from `first_row` on, by the formulas of Int4Form
  // with each operation rounded to f32.
  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  // New weights whose row i is row channels[i] of these, in any order and with
  // repeats. Each gives the bits that it has in the full product.
  absl::StatusOr<Int4Weights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit Int4Weights(internal::BlockWeights packed)
      : packed_(std::move(packed)) {}

  internal::BlockWeights packed_;
};

// y = epilogue(x * W^T), where x is M x K and y is M x N. Unless the options
// say otherwise, x is quantized to int8 on the way in, and a NaN or an infinity
// in it makes that row of y NaN. An error leaves y untouched.
absl::Status MatMul(FloatView x, const Int4Weights& weights, OutputView y,
                    const BlockOptions& options = {},
                    Context* context = nullptr);

// The same, bit for bit, for an x that has been quantized already.
// The options for a floating-point x are not used.
absl::Status MatMul(const QuantizedActivations& x, const Int4Weights& weights,
                    OutputView y, const BlockOptions& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any MatMul with up to `rows` rows.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const Context* context = nullptr);

// The same for one MatMul with just that many rows and these options, which is
// no more than it uses. For quantized activations, set `options.activations` to
// their format.
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Int4Weights& weights,
                                    const BlockOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_INT4_BLOCK_INT4_BLOCK_H_
