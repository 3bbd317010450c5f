#ifndef NARROWMM_QUANTIZE_OUTPUT_VIEW_H_
#define NARROWMM_QUANTIZE_OUTPUT_VIEW_H_

#include <cstddef>
#include <cstdint>

#include "absl/base/attributes.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/quantize/quantization.h"

namespace narrowmm {

// The y of a dense product. It is made from a MatrixView of f32, fp16 or bf16,
// from the same arguments as one, or from {codes, quantization}.
//
// The epilogue runs in f32. A narrower y then gets the bits that Convert or
// Quantize would make of that result, and beta multiplies what Convert or
// Dequantize would make of y.
// NOLINTBEGIN(*-explicit-constructor)
class ABSL_ATTRIBUTE_VIEW OutputView
    : public internal::TypedView<OutputView, std::byte> {
 public:
  OutputView() : OutputView(nullptr, 0, 0) {}

  template <typename Floats,
            typename = internal::IfConverts<Floats, MatrixView<float>>>
  // NOLINTNEXTLINE(*-forwarding-reference-overload): IfConverts rules it out.
  OutputView(Floats&& floats) : TypedView(AsView(floats)) {}
  OutputView(float* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
             int64_t cols)
      : OutputView(data, rows, cols, cols) {}
  OutputView(float* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
             int64_t cols, int64_t stride)
      : TypedView(MatrixView(data, rows, cols, stride)) {}

  template <typename Half, typename = internal::IfHalf<Half>>
  OutputView(MatrixView<Half> halves) : TypedView(halves) {}
  template <typename Half, typename = internal::IfHalf<Half>>
  OutputView(Half* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
             int64_t cols)
      : OutputView(data, rows, cols, cols) {}
  template <typename Half, typename = internal::IfHalf<Half>>
  OutputView(Half* data ABSL_ATTRIBUTE_LIFETIME_BOUND, int64_t rows,
             int64_t cols, int64_t stride)
      : TypedView(MatrixView(data, rows, cols, stride)) {}

  OutputView(MatrixView<int8_t> codes, Quantization quantization)
      : TypedView(codes), quantization_(quantization) {}
  OutputView(MatrixView<uint8_t> codes, Quantization quantization)
      : TypedView(codes), quantization_(quantization) {}

  // Only for codes.
  Quantization quantization() const { return quantization_; }

 private:
  static MatrixView<float> AsView(MatrixView<float> view) { return view; }

  Quantization quantization_ = Quantization::Onnx(1);
};
// NOLINTEND(*-explicit-constructor)

}  // namespace narrowmm

#endif  // NARROWMM_QUANTIZE_OUTPUT_VIEW_H_
