// Multiplying the caller's own CSR.

#include <algorithm>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/check_csr.h"
#include "narrowmm/spmm/spmm.h"
#include "narrowmm/spmm/strips.h"

namespace narrowmm {
namespace {

using internal::Call;
using internal::Range;
using internal::SparseKernels;
using internal::Strip;
using internal::Strips;

// Rows and entries in a task: few enough for threads to finish together.
constexpr int64_t kPartWork = 8 << 10;

// The rows and entries before that row.
template <typename Index>
int64_t WorkBefore(const CsrView<Index>& a, int64_t row) {
  return a.offsets[row] - a.offsets[0] + row;
}

// The first row at which those reach `work`.
template <typename Index>
int64_t RowAtWork(const CsrView<Index>& a, int64_t work) {
  const Index* const offsets = a.offsets.data();
  return std::partition_point(offsets, offsets + a.rows,
                              [&](const Index& offset) {
                                return WorkBefore(a, &offset - offsets) < work;
                              }) -
         offsets;
}

template <typename Index, typename Kernel>
absl::Status MultiplyCsr(const CsrView<Index>& a,
                         Kernel SparseKernels::* kernel,
                         MatrixView<const float> b, MatrixView<float> c,
                         const SparseOptions& options, Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_RETURN_IF_ERROR(internal::CheckCsr(a));
  NARROWMM_ASSIGN_OR_RETURN(const Strips strips,
                            Strips::Check(a.rows, a.cols, b, c, options, call));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(
      {"c", c},
      {{"offsets", a.offsets}, {"columns", a.columns}, {"values", a.values}}));
  const auto multiply = [&](const Strip& strip, Range rows) {
    if (strip.cols == 0) return;
    (strips.kernels().*kernel)(
        strip, {a.offsets.data(), a.columns.data(), a.values.data()}, rows);
  };
  const int64_t work = WorkBefore(a, a.rows);
  const int64_t parts = internal::CeilDiv(work, kPartWork);
  const int workers = call.Workers(static_cast<double>(work + 3 * a.rows) *
                                   internal::EntryCycles(b.cols()));
  call.Run(workers, strips.count() * parts, [&](int /*worker*/, int64_t task) {
    const int64_t strip = task / parts;
    const int64_t part = task % parts;
    Range rows = {RowAtWork(a, part * kPartWork),
                  RowAtWork(a, (part + 1) * kPartWork)};
    // The parts that end within one row share its columns.
    const Range ending = {WorkBefore(a, rows.end - 1) / kPartWork,
                          WorkBefore(a, rows.end) / kPartWork};
    if (workers > 1 && Size(ending) > 1 && part < ending.end) {
      multiply(strips.Cut(strip, part - ending.begin, Size(ending)),
               {rows.end - 1, rows.end});
      rows.end = internal::Most(rows.begin, rows.end - 1);
    }
    multiply(strips[strip], rows);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status MatMul(const CsrView<int32_t>& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  return MultiplyCsr(a, &SparseKernels::multiply_csr32, b, c, options, context);
}

absl::Status MatMul(const CsrView<int64_t>& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  return MultiplyCsr(a, &SparseKernels::multiply_csr64, b, c, options, context);
}

}  // namespace narrowmm
