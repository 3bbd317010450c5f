// y = x * W^T for weights that are 8-bit floats times a scale. Products and
// sums are f32.

#ifndef NARROWMM_GEMM_FP16_FP8_H_
#define NARROWMM_GEMM_FP16_FP8_H_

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
#include "narrowmm/base/typed_view.h"
#include "narrowmm/internal/dense/panels.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// One scale for each tile of the weights. The last tiles may be short, so a
// size past the matrix's stands for all of it.
struct Fp8Scales {
  MatrixView<const float> values;
  int64_t tile_rows = 1;
  // A multiple of 16, unless it holds the whole row.
  int64_t tile_cols = kWholeRow;
};

// An N x K matrix of packed weights. Each is an OCP E4M3 number times its
// scale, rounded to f32. The other members do what those of FloatWeights do.
class Fp8Weights {
 public:
  using Options = DenseOptions;  // What its MatMul takes.

  // Scales each row's largest magnitude to 448, and rounds to nearest even. A
  // NaN or a magnitude above 2^120 is an error that gives its position.
  static absl::StatusOr<Fp8Weights> Pack(MatrixView<const float> weights,
                                         WeightOrder order = WeightOrder::kNByK,
                                         Context* context = nullptr);
  static absl::StatusOr<Fp8Weights> Pack(MatrixView<const Float16> weights,
                                         WeightOrder order = WeightOrder::kNByK,
                                         Context* context = nullptr);
  static absl::StatusOr<Fp8Weights> Pack(MatrixView<const BFloat16> weights,
                                         WeightOrder order = WeightOrder::kNByK,
                                         Context* context = nullptr);

  // Takes the numbers' bytes. A NaN among them is an error, as is a scale that
  // is NaN or above 2^119.
  static absl::StatusOr<Fp8Weights> FromCodes(MatrixView<const uint8_t> codes,
                                              const Fp8Scales& scales,
                                              Context* context = nullptr);

  static absl::StatusOr<Fp8Weights> View(
      absl::string_view bytes ABSL_ATTRIBUTE_LIFETIME_BOUND);

  Fp8Weights() = default;

  int64_t rows() const { return packed_.rows(); }
  int64_t cols() const { return packed_.cols(); }
  absl::string_view bytes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return packed_.bytes();
  }

  absl::Status Unpack(MatrixView<float> out, int64_t first_row = 0) const;

  absl::StatusOr<Fp8Weights> Select(absl::Span<const int64_t> channels) const;

 private:
  friend struct internal::Access;
  explicit Fp8Weights(internal::PackedPanels packed)
      : packed_(std::move(packed)) {}

  internal::PackedPanels packed_;
};

// These have the contracts of those in gemm_fp16.h. A product has the bits that
// F32Weights of the unpacked values would give.
absl::Status MatMul(FloatView x, const Fp8Weights& weights, OutputView y,
                    const DenseOptions& options = {},
                    Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp8Weights& weights,
                                    const Context* context = nullptr);
absl::StatusOr<size_t> ScratchBytes(int64_t rows, const Fp8Weights& weights,
                                    const DenseOptions& options,
                                    const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_FP16_FP8_H_
