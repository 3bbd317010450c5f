// Activations quantized to int8 with scales that come from the data.

#ifndef NARROWMM_QUANTIZE_ACTIVATIONS_H_
#define NARROWMM_QUANTIZE_ACTIVATIONS_H_

#include <cstdint>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

struct ActivationFormat {
  // How many consecutive values of a row share a scale, or kWholeRow. A row's
  // last block may be short.
  int64_t block = 32;
  // Whether each block has an offset too, which suits data that is not centred
  // on zero.
  bool has_offsets = false;
};

// An M x K matrix whose value (m, k) is, with b = k / block,
//
//   codes(m, k) * scales(m, b) + offsets(m, b)
//
// It can be multiplied by any number of weight matrices, from any number of
// threads at once. Its contents are the same on every CPU.
class QuantizedActivations {
 public:
  // Fits each block's values to the codes from -127 to 127. A block so small
  // that the reciprocal of its scale overflows gets codes and a scale of zero.
  // A block that holds a NaN or an infinity gets a NaN scale.
  static absl::StatusOr<QuantizedActivations> Quantize(
      MatrixView<const float> x, ActivationFormat format = {},
      Context* context = nullptr);

  // Refers to the caller's own data, which must outlive the result. Any code is
  // valid, -128 too. `scales` has a column for each block; `offsets` has the
  // same shape or is left out.
  static absl::StatusOr<QuantizedActivations> View(
      MatrixView<const int8_t> codes, int64_t block,
      MatrixView<const float> scales, MatrixView<const float> offsets = {});

  // A 0 x 0 matrix, which is also what a move leaves behind.
  QuantizedActivations() = default;
  QuantizedActivations(QuantizedActivations&& other) noexcept {
    *this = std::move(other);
  }
  QuantizedActivations& operator=(QuantizedActivations&& other) noexcept;

  // Quantize, into this object. It allocates only to grow, and an error leaves
  // the old contents.
  absl::Status Assign(MatrixView<const float> x, ActivationFormat format = {},
                      Context* context = nullptr);

  int64_t rows() const { return codes().rows(); }
  int64_t cols() const { return codes().cols(); }
  ActivationFormat format() const { return contents_.format; }
  MatrixView<const int8_t> codes() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return contents_.codes;
  }
  MatrixView<const float> scales() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return contents_.scales;
  }
  // Empty unless the format has offsets.
  MatrixView<const float> offsets() const ABSL_ATTRIBUTE_LIFETIME_BOUND {
    return contents_.offsets;
  }

 private:
  struct Contents {
    ActivationFormat format;
    MatrixView<const int8_t> codes;
    MatrixView<const float> scales;
    MatrixView<const float> offsets;
  };

  Contents contents_;
  internal::Buffer buffer_;
};

// QuantizedActivations::Quantize into the caller's memory, with the shapes that
// View takes. The format has offsets unless `offsets` is left out. Rows do not
// depend on each other, so a host's threads may each take some.
absl::Status QuantizeBlocks(MatrixView<const float> x, int64_t block,
                            MatrixView<int8_t> codes, MatrixView<float> scales,
                            MatrixView<float> offsets = {},
                            Context* context = nullptr);

// Writes the values that `in` stands for, each rounded once.
absl::Status Dequantize(const QuantizedActivations& in, MatrixView<float> out,
                        Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_ACTIVATIONS_H_
