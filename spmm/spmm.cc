#include "narrowmm/spmm/spmm.h"

#include <cstddef>
#include <cstdint>
#include <new>

#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/check_csr.h"
#include "narrowmm/spmm/kernel.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::CeilDiv;
using internal::kSparseStripCols;
using internal::Range;
using internal::SparseArrays;
using internal::SparseKernels;
using internal::Strip;

constexpr int64_t kStripRowBytes = kSparseStripCols * sizeof(float);
// A strip of B that is larger than this is read where it lies, with
// prefetching.
constexpr int64_t kCachedBytes = int64_t{2} << 20;
// A C of more values than this comes from beyond L2.
constexpr int64_t kCachedResults = int64_t{1} << 18;

// The dense operands, cut into strips of columns.
class Strips {
 public:
  static absl::StatusOr<Strips> Check(int64_t rows, int64_t cols,
                                      MatrixView<const float> b,
                                      MatrixView<float> c,
                                      const SparseOptions& options,
                                      const internal::Call& call) {
    NARROWMM_RETURN_IF_ERROR(
        internal::CheckOperands({"c", c}, {{"b", b}, {"bias", options.bias}}));
    if (b.rows() != cols) {
      return internal::Invalid("b has ", b.rows(), " rows but a has ", cols,
                               " columns");
    }
    NARROWMM_RETURN_IF_ERROR(internal::CheckShape({"c", c}, rows, b.cols()));
    NARROWMM_RETURN_IF_ERROR(
        internal::CheckOptional({"bias", options.bias}, rows, "rows"));
    NARROWMM_RETURN_IF_ERROR(internal::CheckClamp(options.min, options.max));
    Strips strips;
    NARROWMM_ASSIGN_OR_RETURN(strips.kernels_, call.Choose<SparseKernels>());
    strips.b_ = b;
    strips.c_ = c;
    strips.options_ = options;
    return strips;
  }

  const SparseKernels& kernels() const { return *kernels_; }
  int64_t count() const { return CeilDiv(Vectors(), kernels_->strip_vectors); }

  Strip operator[](int64_t index) const {
    const Range vectors = internal::EvenParts(Vectors(), count())[index];
    const int64_t first = vectors.begin * kernels_->lanes;
    const int64_t cols =
        internal::Least(vectors.end * kernels_->lanes, b_.cols()) - first;
    const bool b_is_large =
        b_.rows() * cols * int64_t{sizeof(float)} > kCachedBytes;
    return {cols,
            b_.Cols(first, cols).data(),
            b_.stride(),
            false,
            b_is_large,
            c_.data() + first,
            c_.stride(),
            c_.rows() * c_.cols() > kCachedResults,
            options_.bias.empty() ? nullptr : options_.bias.data(),
            options_.accumulate,
            options_.min,
            options_.max};
  }

 private:
  int64_t Vectors() const { return CeilDiv(b_.cols(), kernels_->lanes); }

  const SparseKernels* kernels_ = nullptr;
  MatrixView<const float> b_;
  MatrixView<float> c_;
  SparseOptions options_;
};

int CountWorkers(int64_t rows, int64_t entries, int64_t cols,
                 const Context* context) {
  return internal::CountWorkers(internal::Concurrency(context),
                                static_cast<double>(entries + 4 * rows) *
                                    (2 + static_cast<double>(cols) / 12));
}

// A worker's scratch holds its Strip, the sums of unfinished rows, and perhaps
// a copy of the strip of B: aligned, and free of the cache conflicts that a
// stride can cause.
struct WorkerScratch {
  static constexpr int64_t kSumsOffset =
      internal::RoundUp(sizeof(Strip), internal::kCacheLine);
  explicit WorkerScratch(const SparseArrays& a)
      : copies_b(a.cols * kStripRowBytes <= kCachedBytes &&
                 a.entry_count >= 16 * a.cols),
        copy_offset(kSumsOffset +
                    internal::Least(a.rows, internal::kBlockRows) *
                        kStripRowBytes),
        bytes(copy_offset + (copies_b ? a.cols * kStripRowBytes : 0)) {}

  bool copies_b;
  int64_t copy_offset;
  int64_t bytes;
};

// The first row at which the rows and entries before it reach `work`.
template <typename Index>
int64_t RowAtWork(const CsrView<Index>& a, int64_t work) {
  const Index* const offsets = a.offsets.data();
  return std::partition_point(
             offsets, offsets + a.rows,
             [&](const Index& offset) {
               return offset - offsets[0] + (&offset - offsets) < work;
             }) -
         offsets;
}

template <typename Index, typename Kernel>
absl::Status MultiplyCsr(const CsrView<Index>& a,
                         Kernel SparseKernels::* kernel,
                         MatrixView<const float> b, MatrixView<float> c,
                         const SparseOptions& options, Context* context) {
  // Rows and entries in a task: few enough for threads to finish together.
  constexpr int64_t kPartWork = 8 << 10;
  internal::Call call(context);
  NARROWMM_RETURN_IF_ERROR(internal::CheckCsr(a));
  NARROWMM_ASSIGN_OR_RETURN(const Strips strips,
                            Strips::Check(a.rows, a.cols, b, c, options, call));
  NARROWMM_RETURN_IF_ERROR(internal::CheckOperands(
      {"c", c},
      {{"offsets", a.offsets}, {"columns", a.columns}, {"values", a.values}}));
  const int64_t entries = a.offsets.back() - a.offsets.front();
  const int64_t parts = CeilDiv(entries + a.rows, kPartWork);
  call.Run(CountWorkers(a.rows, entries, b.cols(), context),
           strips.count() * parts, [&](int /*worker*/, int64_t task) {
             const int64_t work = task % parts * kPartWork;
             (strips.kernels().*kernel)(
                 strips[task / parts],
                 {a.offsets.data(), a.columns.data(), a.values.data()},
                 {RowAtWork(a, work), RowAtWork(a, work + kPartWork)});
           });
  return absl::OkStatus();
}

}  // namespace

absl::Status MatMul(const SparseWeights& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  internal::Call call(context);
  const SparseArrays arrays = Access::Packed(a).arrays();
  NARROWMM_ASSIGN_OR_RETURN(
      const Strips strips,
      Strips::Check(a.rows(), a.cols(), b, c, options, call));
  if (c.empty()) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch(
      {{"a", a.bytes()}, {"b", b}, {"c", c}, {"bias", options.bias}}));
  const WorkerScratch layout(arrays);
  return call.RunPrepared(
      CountWorkers(a.rows(), a.entries(), b.cols(), context), layout.bytes,
      strips.count(), arrays.block_count,
      [&](std::byte* scratch, int64_t index) {
        Strip& strip = *new (scratch) Strip(strips[index]);
        if (!layout.copies_b) return;
        strips.kernels().copy_strip(
            strip, a.cols(),
            reinterpret_cast<float*>(scratch + layout.copy_offset));
      },
      [&](std::byte* scratch, int64_t /*index*/, int64_t block) {
        strips.kernels().multiply_block(
            *reinterpret_cast<const Strip*>(scratch), arrays, block,
            reinterpret_cast<float*>(scratch + WorkerScratch::kSumsOffset));
      });
}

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

absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const Context* context) {
  // The count of workers must round as the call's does.
  const internal::FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(internal::CheckSizes("b", a.cols(), cols));
  return internal::WithAlignmentSlack(internal::Call::PreparedBytes(
      CountWorkers(a.rows(), a.entries(), cols, context),
      WorkerScratch(Access::Packed(a).arrays()).bytes));
}

}  // namespace narrowmm
