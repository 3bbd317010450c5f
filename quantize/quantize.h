// Conversions between f32 and narrower types, element by element.
//
// In each function, `in` and `out` have the same shape and share no element.
// An error leaves `out` untouched. No function here needs scratch. The views go
// by reference, since copying them would take a quarter of a short call.

#ifndef NARROWMM_QUANTIZE_QUANTIZE_H_
#define NARROWMM_QUANTIZE_QUANTIZE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/quantize/quantization.h"

namespace narrowmm {

// code = round(value * multiplier) + zero point, with ties to even. It
// saturates at -127 and 127 for int8, and at the ends of the other types.
// Infinities saturate too, and NaN becomes the zero point.
// Quantization::Onnx asks for ONNX's rule instead.
absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<int8_t>& out,
                      Context* context = nullptr);
absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<uint8_t>& out,
                      Context* context = nullptr);
absl::Status Quantize(const MatrixView<const float>& in,
                      Quantization quantization, const MatrixView<int16_t>& out,
                      Context* context = nullptr);

// ONNX's DynamicQuantizeLinear: the range of all the values, with 0 among them,
// becomes 0 to 255. Returns the Quantization::Onnx that it used, whose scale is
// 1 if the range is too small to have one. A NaN, an infinity or a range that
// f32 cannot hold is an error.
absl::StatusOr<Quantization> QuantizeDynamic(const MatrixView<const float>& in,
                                             const MatrixView<uint8_t>& out,
                                             Context* context = nullptr);

// value = (code - zero point) * scale.
absl::Status Dequantize(const MatrixView<const int8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context = nullptr);
absl::Status Dequantize(const MatrixView<const uint8_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context = nullptr);
absl::Status Dequantize(const MatrixView<const int16_t>& in,
                        Quantization quantization, const MatrixView<float>& out,
                        Context* context = nullptr);

// ToFloat16, ToBFloat16 or ToFloat of each element.
absl::Status Convert(const MatrixView<const float>& in,
                     const MatrixView<Float16>& out,
                     Context* context = nullptr);
absl::Status Convert(const MatrixView<const float>& in,
                     const MatrixView<BFloat16>& out,
                     Context* context = nullptr);
absl::Status Convert(const MatrixView<const Float16>& in,
                     const MatrixView<float>& out, Context* context = nullptr);
absl::Status Convert(const MatrixView<const BFloat16>& in,
                     const MatrixView<float>& out, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_QUANTIZE_H_
