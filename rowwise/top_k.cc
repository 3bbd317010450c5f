// Putting a row's columns in the order of their values.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/rowwise/kernel.h"
#include "narrowmm/rowwise/rows.h"
#include "narrowmm/rowwise/rowwise.h"

namespace narrowmm {
namespace {

using internal::RowwiseKernels;

// For rows that are too long to compare each value with every other.
void SelectByHeap(const float* x, int64_t size, float sign, int32_t* top,
                  int64_t k) {
  const auto key = [&](int32_t i) {
    return std::isnan(x[i]) ? -INFINITY : sign * x[i];
  };
  const auto precedes = [&](int32_t a, int32_t b) {
    return key(a) > key(b) || (key(a) == key(b) && a < b);
  };
  std::iota(top, top + k, 0);
  std::make_heap(top, top + k, precedes);
  for (auto i = static_cast<int32_t>(k); i < size; ++i) {
    if (!precedes(i, top[0])) continue;
    std::pop_heap(top, top + k, precedes);
    top[k - 1] = i;
    std::push_heap(top, top + k, precedes);
  }
  std::sort(top, top + k, precedes);
}

}  // namespace

absl::Status TopK(MatrixView<const float> x, SortOrder order,
                  MatrixView<int32_t> columns, Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckOperands({"columns", columns}, {{"x", x}}));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckShape({"columns", columns}, x.rows(), columns.cols()));
  if (columns.cols() > x.cols() || x.cols() > INT32_MAX) {
    return Invalid("cannot choose ", columns.cols(), " of ", x.cols(),
                   " columns");
  }
  if (order != SortOrder::kDescending && order != SortOrder::kAscending) {
    return Invalid("there is no order ", static_cast<int>(order));
  }
  NARROWMM_ASSIGN_OR_RETURN(const RowwiseKernels* kernels,
                            call.Choose<RowwiseKernels>());
  if (columns.empty()) return absl::OkStatus();
  const auto select = x.cols() <= internal::kMostRanked
                          ? kernels->select_by_rank
                          : SelectByHeap;
  const float sign = order == SortOrder::kDescending ? 1 : -1;
  ForEachRow(call, x, [&](int64_t r) {
    select(x.row(r), x.cols(), sign, columns.row(r), columns.cols());
  });
  return absl::OkStatus();
}

}  // namespace narrowmm
