// Conversions between f32 and narrower types, element by element.
//
// In each function, `from` and `to` have the same shape and share no element.
// An error leaves `to` untouched. No function here needs scratch. The views go
// by reference, since copying them would take a quarter of a short call.

#ifndef NARROWMM_QUANTIZE_QUANTIZE_H_
#define NARROWMM_QUANTIZE_QUANTIZE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

// A fixed mapping between values and integer codes. The scale and the
// multiplier are each other's f32 reciprocals; where they are used, both must
// be positive and finite, and the zero point must be a code of the type.
class Quantization {
 public:
  static constexpr Quantization FromScale(float scale, int32_t zero_point = 0) {
    return {scale, Reciprocal(scale), zero_point};
  }
  static constexpr Quantization FromMultiplier(float multiplier,
                                               int32_t zero_point = 0) {
    return {Reciprocal(multiplier), multiplier, zero_point};
  }

  constexpr float scale() const { return scale_; }
  constexpr float multiplier() const { return multiplier_; }
  constexpr int32_t zero_point() const { return zero_point_; }

 private:
  constexpr Quantization(float scale, float multiplier, int32_t zero_point)
      : scale_(scale), multiplier_(multiplier), zero_point_(zero_point) {}
  static constexpr float Reciprocal(float x) { return x == 0 ? 0 : 1 / x; }

  float scale_;
  float multiplier_;
  int32_t zero_point_;
};

// code = round(value * multiplier) + zero point, with ties to even. It
// saturates at -127 and 127 for int8, and at the ends of the other types.
// Infinities saturate too, and NaN becomes the zero point.
absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<int8_t>& to,
                      Context* context = nullptr);
absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<uint8_t>& to,
                      Context* context = nullptr);
absl::Status Quantize(const MatrixView<const float>& from,
                      Quantization quantization, const MatrixView<int16_t>& to,
                      Context* context = nullptr);

// value = (code - zero point) * scale.
absl::Status Dequantize(const MatrixView<const int8_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context = nullptr);
absl::Status Dequantize(const MatrixView<const uint8_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context = nullptr);
absl::Status Dequantize(const MatrixView<const int16_t>& from,
                        Quantization quantization, const MatrixView<float>& to,
                        Context* context = nullptr);

// ToFloat16 or ToFloat of each element.
absl::Status Convert(const MatrixView<const float>& from,
                     const MatrixView<Float16>& to, Context* context = nullptr);
absl::Status Convert(const MatrixView<const Float16>& from,
                     const MatrixView<float>& to, Context* context = nullptr);
absl::Status Convert(const MatrixView<const BFloat16>& from,
                     const MatrixView<float>& to, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_QUANTIZE_H_
