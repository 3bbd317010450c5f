// Sharing a matrix's rows among threads.

#ifndef NARROWMM_ROWWISE_ROWS_H_
#define NARROWMM_ROWWISE_ROWS_H_

#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// A task has about this many values.
constexpr int64_t kRowTaskValues = 16 << 10;

// One core takes about a cycle for each value.
inline int RowWorkers(const Call& call, MatrixView<float> y) {
  return call.Workers(static_cast<double>(y.rows() * y.cols()));
}

// Calls body(r) for each row of y, unless that is empty.
template <typename Body>
void ForEachRow(Call& call, MatrixView<float> y, const Body& body) {
  if (y.empty()) return;
  const int64_t batch = CeilDiv(kRowTaskValues, y.cols());
  call.Run(RowWorkers(call, y), CeilDiv(y.rows(), batch),
           [&](int /*worker*/, int64_t task) {
             const int64_t end = Least((task + 1) * batch, y.rows());
             for (int64_t r = task * batch; r < end; ++r) body(r);
           });
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_ROWWISE_ROWS_H_
