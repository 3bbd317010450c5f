#include "narrowmm/reduce/reduce.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

template <typename Sum>
narrowmm_status Reduce(const narrowmm_matrix& in, float* out, size_t count,
                       const narrowmm_sum_options* options, const Sum& sum) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
    NARROWMM_ASSIGN_OR_RETURN(const auto sums, SpanOf("out", out, count));
    const ReduceOptions own = {ValueOr(given.scale, 1.0f),
                               given.accumulate != 0};
    return WithView<const float, const Float16, const BFloat16>(
        "in", in, [&](auto terms) { return sum(terms, sums, own); });
  });
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_sum_columns(narrowmm_matrix in, float* out,
                                     size_t count,
                                     const narrowmm_sum_options* options,
                                     narrowmm_context* context) {
  return Reduce(in, out, count, options, [&](auto... arguments) {
    return SumColumns(arguments..., ValueOf(context));
  });
}

narrowmm_status narrowmm_sum_rows(narrowmm_matrix in, float* out, size_t count,
                                  const narrowmm_sum_options* options,
                                  narrowmm_context* context) {
  return Reduce(in, out, count, options, [&](auto... arguments) {
    return SumRows(arguments..., ValueOf(context));
  });
}

narrowmm_status narrowmm_sum_scratch_bytes(int64_t rows, int64_t cols,
                                           const narrowmm_context* context,
                                           size_t* bytes) {
  return Store("bytes", bytes, [&] {
    return ScratchBytes(rows, cols, ReduceOptions(), ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c
