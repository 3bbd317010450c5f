#include "narrowmm/testing/block_oracle.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace narrowmm::test {

namespace {

using Shift = BlockValues::Shift;

// The sum of a segment's weights times codes, given the sums of integers.
float Weighed(const BlockValues& w, int64_t n, int64_t k, int64_t products,
              int64_t codes) {
  const auto s = static_cast<float>(products);
  const auto t = static_cast<float>(codes);
  const float scale = w.scales(n, k / w.block);
  if (w.shift == Shift::kNone) return s * scale;
  const float shift = w.shifts(n, k / w.block);
  return w.shift == Shift::kOffset ? std::fma(s, scale, shift * t)
                                   : std::fma(-shift, t, s) * scale;
}

}  // namespace

Matrix<float> Decoded(const BlockValues& w) {
  return Matrix<float>::Of(
      w.codes.rows(), w.codes.cols(), [&](int64_t n, int64_t k) {
        const auto code = static_cast<float>(w.codes(n, k));
        const float scale = w.scales(n, k / w.block);
        if (w.shift == Shift::kNone) return scale * code;
        const float shift = w.shifts(n, k / w.block);
        return w.shift == Shift::kOffset ? scale * code + shift
                                         : scale * (code - shift);
      });
}

Matrix<float> BlockProduct(const QuantizedActivations& x,
                           const BlockValues& w) {
  const int64_t cols = w.codes.cols();
  const int64_t block = x.format().block >= cols ? kWholeRow : x.format().block;
  const int64_t segment = std::gcd(block, std::min(w.block, w.longest_segment));
  const MatrixView<const int8_t> a = x.codes();
  return Matrix<float>::Of(a.rows(), w.codes.rows(), [&](int64_t m, int64_t n) {
    float p = 0;
    for (int64_t first = 0; first < cols; first += segment) {
      const int64_t end = std::min(first + segment, cols);
      int64_t products = 0;
      int64_t codes = 0;
      int64_t weights = 0;
      for (int64_t k = first; k < end; ++k) {
        products += int64_t{a(m, k)} * w.codes(n, k);
        codes += a(m, k);
        weights += w.codes(n, k);
      }
      p = std::fma(Weighed(w, n, first, products, codes),
                   x.scales()(m, first / block), p);
      if (x.format().has_offsets) {
        p = std::fma(Weighed(w, n, first, weights, end - first) + 0.0f,
                     x.offsets()(m, first / block), p);
      }
    }
    return p + 0.0f;
  });
}

Matrix<float> ChainProduct(const Matrix<float>& x,
                           const Matrix<float>& weights) {
  return Matrix<float>::Of(x.rows(), weights.rows(), [&](int64_t m, int64_t n) {
    float p = 0;
    for (int64_t k = 0; k < x.cols(); ++k) {
      p = std::fma(x(m, k), weights(n, k), p);
    }
    return p;
  });
}

}  // namespace narrowmm::test
