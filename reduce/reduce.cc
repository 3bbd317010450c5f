#include "narrowmm/reduce/reduce.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/os/cpu.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/reduce/kernel.h"

namespace narrowmm {
namespace {

using internal::CeilDiv;
using internal::EvenSplit;
using internal::Fetch;
using internal::kStripCols;
using internal::Least;
using internal::Range;
using internal::ReduceKernels;
using internal::ReduceKernelSet;

// A long sum is cut into slabs, so that threads can share it. The cut depends
// on the shape alone, and is made with one thread too.
constexpr int64_t kSlabValues = int64_t{256} << 10;
constexpr int64_t kMostSlabs = 64;
constexpr double kCyclesPerValue = 0.125;

// Narrow rows would leave most of a vector empty, so `fold` of them at a time
// are taken as one wide row.
struct ColumnPlan {
  ColumnPlan(int64_t rows, int64_t cols) {
    constexpr int64_t kWide = 128;
    constexpr int64_t kLeastSlabRows = 512;
    if (cols > 0 && cols < kWide) {
      fold = internal::RoundUp(CeilDiv(kWide, cols),
                               16 / std::gcd<int64_t>(cols, 16));
      if (rows < 8 * fold) fold = 1;
    }
    width = fold * cols;
    slabs = std::clamp<int64_t>(
        Least(rows * cols / kSlabValues, rows / fold / kLeastSlabRows), 1,
        kMostSlabs);
  }

  // With one slab, a strip goes from the stack straight to the output.
  size_t ScratchBytes() const {
    return slabs == 1 ? 0 : slabs * width * sizeof(double);
  }

  int64_t fold = 1;
  int64_t width;
  int64_t slabs;
};

struct RowPlan {
  RowPlan(int64_t row_count, int64_t cols)
      : rows(row_count),
        slabs(std::clamp<int64_t>(cols / kSlabValues, 1, kMostSlabs)) {}

  size_t ScratchBytes() const {
    return slabs == 1 ? 0 : rows * slabs * sizeof(double);
  }

  int64_t rows;
  int64_t slabs;
};

// One call, once its arguments have passed.
template <typename T>
class Reduction {
 public:
  Reduction(MatrixView<const T> in, absl::Span<float> out,
            const ReduceOptions& options, const ReduceKernels& kernels,
            const ReduceKernelSet<T>& set, internal::Call& call)
      : in_(in),
        out_(out),
        options_(options),
        kernels_(kernels),
        set_(set),
        call_(call),
        workers_(call.Workers(static_cast<double>(in.rows() * in.cols()) *
                              kCyclesPerValue)) {}

  absl::Status SumColumns() {
    const ColumnPlan plan(in_.rows(), in_.cols());
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const scratch,
                              Scratch(plan.ScratchBytes()));
    const MatrixView<double> partial(reinterpret_cast<double*>(scratch),
                                     plan.slabs, plan.width);
    const int64_t strips = CeilDiv(plan.width, kStripCols);
    call_.Run(workers_, plan.slabs * strips, [&](int /*worker*/, int64_t task) {
      const int64_t first = task % strips * kStripCols;
      const int64_t cols = Least(kStripCols, in_.cols() - first);
      alignas(internal::kCacheLine) double own[kStripCols];
      double* const totals =
          plan.slabs == 1 ? own : &partial(task / strips, first);
      SumSlab(plan, task / strips, in_.Cols(first, cols), totals);
      if (plan.slabs == 1) Finish(totals, {first, first + cols});
    });
    if (plan.slabs == 1) return absl::OkStatus();
    for (int64_t slab = 1; slab < plan.slabs; ++slab) {
      AddTo(partial.row(0), partial.row(slab), in_.cols());
    }
    Finish(partial.row(0), {0, in_.cols()});
    return absl::OkStatus();
  }

  absl::Status SumRows() {
    const RowPlan plan(in_.rows(), in_.cols());
    if (plan.slabs > 1) return SumLongRows(plan);
    const int64_t batch =
        Least(CeilDiv(kSlabValues / 4, in_.cols() + 1), kStripCols);
    call_.Run(workers_, CeilDiv(in_.rows(), batch),
              [&](int /*worker*/, int64_t task) {
                const Range rows = {task * batch,
                                    Least((task + 1) * batch, in_.rows())};
                double totals[kStripCols];
                set_.sum_rows(in_.row(rows.begin),
                              in_.empty() ? 0 : in_.stride(), Size(rows),
                              in_.cols(), totals);
                Finish(totals, rows);
              });
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::byte*> Scratch(size_t bytes) {
    if (bytes != 0) {
      NARROWMM_RETURN_IF_ERROR(
          call_.CheckScratch({{"in", in_}, {"out", out_}}));
    }
    return call_.Scratch(bytes);
  }

  static void AddTo(double* to, const double* from, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[i] += from[i];
  }

  // Zen 4 and 5 read L2 fastest unaided, and memory as one stream.
  Fetch ChooseFetch(bool has_one_part) const {
    if (internal::CpuVendor() != internal::Vendor::kAmd ||
        !internal::CpuHas(internal::feature::kAvx512)) {
      return Fetch::kPrefetched;
    }
    const int64_t bytes = in_.rows() * in_.cols() * int64_t{sizeof(T)};
    constexpr int64_t kLastCacheBytes = int64_t{32} << 20;
    if (bytes <= internal::kCachedBytes) return Fetch::kUnaided;
    return has_one_part && bytes > kLastCacheBytes ? Fetch::kOneByOne
                                                   : Fetch::kPrefetched;
  }

  // Leaves the sum of each of the strip's columns at the start of `totals`.
  void SumSlab(const ColumnPlan& plan, int64_t slab, MatrixView<const T> strip,
               double* totals) const {
    const int64_t cols = strip.cols();
    const auto add = [&](int64_t first_row, int64_t wide_rows, int64_t fold) {
      const bool gapless = strip.stride() == cols;
      set_.add_columns(
          {strip.row(first_row), wide_rows, fold * strip.stride(),
           gapless ? 1 : fold, strip.stride(), gapless ? fold * cols : cols,
           ChooseFetch(gapless || fold == 1)},
          totals);
    };
    std::fill_n(totals, plan.fold * cols, 0.0);
    const Range wide_rows =
        EvenSplit(strip.rows() / plan.fold, plan.slabs)[slab];
    add(wide_rows.begin * plan.fold, Size(wide_rows), plan.fold);
    const int64_t left_over = strip.rows() % plan.fold;
    if (slab == 0 && left_over != 0) {
      add(strip.rows() - left_over, 1, left_over);
    }
    for (int64_t i = 1; i < plan.fold; ++i) {
      AddTo(totals, totals + i * cols, cols);
    }
  }

  absl::Status SumLongRows(const RowPlan& plan) {
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const scratch,
                              Scratch(plan.ScratchBytes()));
    const MatrixView<double> partial(reinterpret_cast<double*>(scratch),
                                     plan.slabs, plan.rows);
    call_.Run(workers_, plan.rows * plan.slabs,
              [&](int /*worker*/, int64_t task) {
                const int64_t row = task / plan.slabs;
                const Range cols =
                    EvenSplit(in_.cols(), plan.slabs)[task % plan.slabs];
                set_.sum_rows(&in_(row, cols.begin), 0, 1, Size(cols),
                              &partial(task % plan.slabs, row));
              });
    for (int64_t slab = 1; slab < plan.slabs; ++slab) {
      AddTo(partial.row(0), partial.row(slab), plan.rows);
    }
    Finish(partial.row(0), {0, plan.rows});
    return absl::OkStatus();
  }

  void Finish(const double* totals, Range outputs) const {
    kernels_.finish(totals, Size(outputs), options_.scale, options_.accumulate,
                    out_.data() + outputs.begin);
  }

  MatrixView<const T> in_;
  absl::Span<float> out_;
  ReduceOptions options_;
  const ReduceKernels& kernels_;
  const ReduceKernelSet<T>& set_;
  internal::Call& call_;
  int workers_;
};

enum class Axis { kColumns, kRows };

template <typename T>
absl::Status Sum(Axis axis, ReduceKernelSet<T> ReduceKernels::* set,
                 MatrixView<const T> in, absl::Span<float> out,
                 const ReduceOptions& options, Context* context) {
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands({"out", out}, {{"in", in}}));
  const int64_t sums = axis == Axis::kColumns ? in.cols() : in.rows();
  if (static_cast<int64_t>(out.size()) != sums) {
    return Invalid("out has ", out.size(), " values for ", sums,
                   axis == Axis::kColumns ? " columns" : " rows");
  }
  NARROWMM_ASSIGN_OR_RETURN(const ReduceKernels* kernels,
                            call.Choose<ReduceKernels>());
  Reduction<T> reduction(in, out, options, *kernels, kernels->*set, call);
  return axis == Axis::kColumns ? reduction.SumColumns() : reduction.SumRows();
}

}  // namespace

absl::Status SumColumns(MatrixView<const Float16> in, absl::Span<float> out,
                        const ReduceOptions& options, Context* context) {
  return Sum(Axis::kColumns, &ReduceKernels::halves, in, out, options, context);
}

absl::Status SumColumns(MatrixView<const BFloat16> in, absl::Span<float> out,
                        const ReduceOptions& options, Context* context) {
  return Sum(Axis::kColumns, &ReduceKernels::bfloats, in, out, options,
             context);
}

absl::Status SumColumns(MatrixView<const float> in, absl::Span<float> out,
                        const ReduceOptions& options, Context* context) {
  return Sum(Axis::kColumns, &ReduceKernels::floats, in, out, options, context);
}

absl::Status SumRows(MatrixView<const Float16> in, absl::Span<float> out,
                     const ReduceOptions& options, Context* context) {
  return Sum(Axis::kRows, &ReduceKernels::halves, in, out, options, context);
}

absl::Status SumRows(MatrixView<const BFloat16> in, absl::Span<float> out,
                     const ReduceOptions& options, Context* context) {
  return Sum(Axis::kRows, &ReduceKernels::bfloats, in, out, options, context);
}

absl::Status SumRows(MatrixView<const float> in, absl::Span<float> out,
                     const ReduceOptions& options, Context* context) {
  return Sum(Axis::kRows, &ReduceKernels::floats, in, out, options, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, int64_t cols,
                                    const ReduceOptions& /*options*/,
                                    const Context* /*context*/) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckSizes("in", rows, cols));
  return internal::LentBytes(std::max(ColumnPlan(rows, cols).ScratchBytes(),
                                      RowPlan(rows, cols).ScratchBytes()));
}

}  // namespace narrowmm
