#ifndef NARROWMM_QUANTIZE_QUANTIZATION_H_
#define NARROWMM_QUANTIZE_QUANTIZATION_H_

#include <cstdint>

namespace narrowmm {

// A fixed mapping between values and integer codes. The scale and the
// multiplier are each other's f32 reciprocals; where they are used, both must
// be positive and finite, and the zero point must be a code of the type.
//
// These functions are inline, so the reciprocal is the caller's arithmetic. For
// the same bits everywhere, make it a constexpr, or make it in the default
// floating-point mode and without -ffast-math.
class Quantization {
 public:
  static constexpr Quantization FromScale(float scale, int32_t zero_point = 0) {
    return {scale, Reciprocal(scale), zero_point};
  }
  static constexpr Quantization FromMultiplier(float multiplier,
                                               int32_t zero_point = 0) {
    return {Reciprocal(multiplier), multiplier, zero_point};
  }

  // The rule of ONNX's QuantizeLinear: values are divided by the scale, and
  // int8 saturates at -128. The multiplier is 0, and is not used.
  static constexpr Quantization Onnx(float scale, int32_t zero_point = 0) {
    Quantization onnx(scale, 0, zero_point);
    onnx.is_onnx_ = true;
    return onnx;
  }

  constexpr float scale() const { return scale_; }
  constexpr float multiplier() const { return multiplier_; }
  constexpr int32_t zero_point() const { return zero_point_; }
  constexpr bool is_onnx() const { return is_onnx_; }

 private:
  constexpr Quantization(float scale, float multiplier, int32_t zero_point)
      : scale_(scale), multiplier_(multiplier), zero_point_(zero_point) {}
  static constexpr float Reciprocal(float x) { return x == 0 ? 0 : 1 / x; }

  float scale_;
  float multiplier_;
  int32_t zero_point_;
  bool is_onnx_ = false;
};

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_QUANTIZATION_H_
