// Plain scalar arithmetic to check kernels against. It shares no code with
// them.

#ifndef NARROWMM_TESTING_ORACLE_H_
#define NARROWMM_TESTING_ORACLE_H_

#include <cstdint>

#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {

// Decoded from the definitions of the formats.
double ValueOf(Float16 value);
double ValueOf(BFloat16 value);

// By search among the values above. `value` is not NaN.
Float16 NearestFloat16(double value);

// x * W^T, summed in Sum.
template <typename Sum, typename X, typename W>
Matrix<Sum> Product(const Matrix<X>& x, const Matrix<W>& w) {
  return Matrix<Sum>::Of(x.rows(), w.rows(), [&](int64_t m, int64_t n) {
    Sum sum = 0;
    for (int64_t k = 0; k < x.cols(); ++k) {
      sum += static_cast<Sum>(x(m, k)) * static_cast<Sum>(w(n, k));
    }
    return sum;
  });
}

// The largest |actual - expected| over the root mean square of `expected`, or
// infinity if there is a NaN.
double WorstError(MatrixView<const float> actual,
                  MatrixView<const double> expected);

// The L2 norm of the difference over that of `expected`.
double RelativeError(MatrixView<const float> actual,
                     MatrixView<const double> expected);

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_ORACLE_H_
