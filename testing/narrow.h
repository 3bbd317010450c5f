// Matrices in the types that a dense product takes and gives, one element at a
// time.

#ifndef NARROWMM_TESTING_NARROW_H_
#define NARROWMM_TESTING_NARROW_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "narrowmm/quantize/output_view.h"
#include "narrowmm/testing/guarded.h"
#include "narrowmm/testing/oracle.h"

namespace narrowmm::test {

// What the codes in these matrices stand for.
constexpr Quantization kCodes = Quantization::Onnx(0.07f, 9);

template <typename T>
Matrix<T> Narrowed(const Matrix<float>& from, Placement placement = {}) {
  const auto element = [&](int64_t r, int64_t c) {
    if constexpr (std::is_same_v<T, Float16>) {
      return ToFloat16(from(r, c));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return ToBFloat16(from(r, c));
    } else if constexpr (std::is_integral_v<T>) {
      return std::clamp<float>(
          std::nearbyint(from(r, c) / kCodes.scale()) + kCodes.zero_point(),
          std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    } else {
      return from(r, c);
    }
  };
  return Matrix<T>::Of(from.rows(), from.cols(), element, placement);
}

template <typename T>
Matrix<float> Widened(const Matrix<T>& from) {
  return Matrix<float>::Of(from.rows(), from.cols(), [&](int64_t r, int64_t c) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<float>(from(r, c) - kCodes.zero_point()) *
             kCodes.scale();
    } else if constexpr (std::is_same_v<T, float>) {
      return from(r, c);
    } else {
      return ValueOf(from(r, c));
    }
  });
}

template <typename T>
OutputView AsOutput(const Matrix<T>& y) {
  if constexpr (std::is_integral_v<T>) {
    return {y.view(), kCodes};
  } else {
    return y.view();
  }
}

// Calls use(X{}, Y{}) so that each narrow type of x and of y occurs.
template <typename Use>
void ForEachPairOfTypes(const Use& use) {
  use(Float16{}, float{});
  use(BFloat16{}, BFloat16{});
  use(float{}, Float16{});
  use(Float16{}, int8_t{});
  use(BFloat16{}, uint8_t{});
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_NARROW_H_
