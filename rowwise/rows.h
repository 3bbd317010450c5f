// What the rowwise functions share: their division among threads, and a check.

#ifndef NARROWMM_ROWWISE_ROWS_H_
#define NARROWMM_ROWWISE_ROWS_H_

#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/math/activation_kernel.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// A task has about this many values.
constexpr int64_t kRowTaskValues = 16 << 10;

// One core takes about a cycle for each value.
inline int RowWorkers(const Call& call, MatrixView<const float> y) {
  return call.Workers(static_cast<double>(y.rows() * y.cols()));
}

// Calls body(r) for each row of y, unless that is empty.
template <typename Body>
void ForEachRow(Call& call, MatrixView<const float> y, const Body& body) {
  if (y.empty()) return;
  const int64_t batch = CeilDiv(kRowTaskValues, y.cols());
  call.Run(RowWorkers(call, y), CeilDiv(y.rows(), batch),
           [&](int /*worker*/, int64_t task) {
             const int64_t end = Least((task + 1) * batch, y.rows());
             for (int64_t r = task * batch; r < end; ++r) body(r);
           });
}

// Calls body(piece) for pieces that cover y, which share out long rows too.
// `factors` is empty, or has the shape of x.
template <typename Body>
void ForEachPiece(Call& call, MatrixView<const float> x,
                  MatrixView<const float> factors, MatrixView<float> y,
                  const Body& body) {
  if (y.empty()) return;
  const int64_t batch = CeilDiv(kRowTaskValues, y.cols());
  const int64_t pieces = CeilDiv(y.cols(), kRowTaskValues);
  call.Run(
      RowWorkers(call, y), CeilDiv(y.rows(), batch) * pieces,
      [&](int /*worker*/, int64_t task) {
        const int64_t row = task / pieces * batch;
        const int64_t col = task % pieces * kRowTaskValues;
        body(ActivationArgs{
            Least(batch, y.rows() - row), Least(kRowTaskValues, y.cols() - col),
            &x(row, col), x.stride(), &y(row, col), y.stride(),
            factors.empty() ? nullptr : &factors(row, col), factors.stride()});
      });
}

inline absl::Status CheckGated(MatrixView<const float> gate,
                               MatrixView<const float> up,
                               MatrixView<float> y) {
  NARROWMM_RETURN_IF_ERROR(CheckInPlace({"y", y}, {"gate", gate}));
  NARROWMM_RETURN_IF_ERROR(CheckShape({"up", up}, gate.rows(), gate.cols()));
  return CheckInPlace({"y", y}, {"up", up});
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_ROWWISE_ROWS_H_
