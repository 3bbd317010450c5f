// Functions of single elements, for a model's gates and decays. What rowwise.h
// says of operands, errors and bits holds for these too, and docs/numerics.md
// has their errors. A NaN gives a NaN.

#ifndef NARROWMM_ROWWISE_POINTWISE_H_
#define NARROWMM_ROWWISE_POINTWISE_H_

#include <limits>

#include "absl/status/status.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

enum class Function {
  kExp,       // It is 0 below -87.7, and infinite above 88.4.
  kLog,       // The natural logarithm.
  kSigmoid,   // 1 / (1 + exp(-x))
  kSoftplus,  // log(1 + exp(x))
  kTanh,
};

// y = function(x)
absl::Status Apply(Function function, MatrixView<const float> x,
                   MatrixView<float> y, Context* context = nullptr);

// y = x * scale + shift, rounded once.
absl::Status ScaleAndShift(MatrixView<const float> x, float scale, float shift,
                           MatrixView<float> y, Context* context = nullptr);

// The coefficients as they are used, after any softplus.
struct XieluParameters {
  float positive;
  float negative;
  float beta;
  float epsilon;  // Slightly below 0 in a model.
};

// Apertus's activation: y = beta * x + (x > 0 ? positive * x^2 :
//                           negative * (expm1(min(x, epsilon)) - x))
absl::Status Xielu(MatrixView<const float> x, const XieluParameters& parameters,
                   MatrixView<float> y, Context* context = nullptr);

// gpt-oss has {7, 1.702, 1}.
struct SwigluParameters {
  float limit = std::numeric_limits<float>::infinity();  // Not negative.
  float alpha = 1;
  float offset = 0;
};

// y = g * sigmoid(alpha * g) * (clamp(up, -limit, limit) + offset), where
// g = min(gate, limit).
absl::Status ClampedSwiglu(MatrixView<const float> gate,
                           MatrixView<const float> up,
                           const SwigluParameters& parameters,
                           MatrixView<float> y, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_ROWWISE_POINTWISE_H_
