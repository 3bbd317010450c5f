// Multiplying a packed matrix.

#include "narrowmm/spmm/spmm.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/strips.h"
#include "narrowmm/spmm/tasks.h"

namespace narrowmm {
namespace internal {
namespace {

constexpr int64_t kStripRowBytes = kSparseStripCols * sizeof(float);
// With this many strips for each worker, a task is a whole strip.
constexpr int64_t kStripsPerWorker = 8;

// The scratch holds each worker's sums of unfinished rows, and then perhaps
// copies of the strips of B: aligned, and free of the cache conflicts that a
// stride can cause.
struct SparsePlan {
  SparsePlan(const SparseArrays& a, const SparseKernels& kernels, int64_t cols,
             const Context* context)
      : strips(CountStrips(kernels, cols)),
        cycles(static_cast<double>(a.entry_count + 4 * a.rows) *
               EntryCycles(cols)),
        workers(CountWorkers(Concurrency(context), cycles)),
        sums_bytes(Least(a.rows, kBlockRows) * kStripRowBytes),
        copy_bytes(a.cols * kStripRowBytes <= kCachedStripBytes &&
                           a.entry_count >= 16 * a.cols
                       ? a.cols * kStripRowBytes
                       : 0) {}

  bool takes_whole_strips() const {
    return workers == 1 || strips >= kStripsPerWorker * workers;
  }
  // One for each worker, or else one of each strip for all to share.
  int64_t copies() const { return takes_whole_strips() ? workers : strips; }
  // The same for any fewer columns.
  int64_t most_copies() const {
    return workers == 1 ? 1
                        : Least(Most(strips, 1), kStripsPerWorker * workers);
  }
  int64_t ScratchFor(int64_t copy_count) const {
    return workers * sums_bytes + copy_count * copy_bytes;
  }

  int64_t strips;
  double cycles;
  int workers;
  int64_t sums_bytes;
  int64_t copy_bytes;
};

class SparseProduct {
 public:
  SparseProduct(const SparseArrays& a, const Strips& strips,
                const SparsePlan& plan, std::byte* scratch)
      : a_(a), strips_(strips), plan_(plan), scratch_(scratch) {}

  void RunWholeStrips(Call& call) const {
    call.Run(plan_.workers, plan_.strips, [&](int worker, int64_t index) {
      const Strip strip = Copied(strips_[index], a_.cols, worker);
      for (int64_t block = 0; block < a_.block_count; ++block) {
        MultiplyBlock(strip, block, worker);
      }
    });
  }

  void RunShared(Call& call) const {
    if (plan_.copy_bytes != 0) {
      const EvenParts parts(a_.cols, CeilDiv(plan_.workers, plan_.strips));
      call.RunFirst(plan_.workers, plan_.strips * parts.count(),
                    [&](int /*worker*/, int64_t i) {
                      CopyRows(i / parts.count(), parts[i % parts.count()]);
                    });
    }
    const SparseTasks tasks(a_, plan_.strips, plan_.workers, plan_.cycles);
    call.Run(plan_.workers, tasks.count(), [&](int worker, int64_t i) {
      const SparseTask task = tasks[i];
      if (Size(task.rows) == 0) return;
      const Strip strip = task.cuts == 1
                              ? Copied(strips_[task.strip], 0, task.strip)
                              : strips_.Cut(task.strip, task.cut, task.cuts);
      if (strip.cols != 0) MultiplyRows(strip, task.block, task.rows, worker);
    });
  }

 private:
  float* Sums(int worker) const {
    return reinterpret_cast<float*>(scratch_ + worker * plan_.sums_bytes);
  }
  float* Copy(int64_t index) const {
    return reinterpret_cast<float*>(scratch_ + plan_.ScratchFor(index));
  }

  // The strip with that copy for its B, after writing so many of its rows.
  Strip Copied(Strip strip, int64_t rows, int64_t copy) const {
    if (plan_.copy_bytes != 0) {
      strips_.kernels().copy_strip(strip, rows, Copy(copy));
    }
    return strip;
  }

  void CopyRows(int64_t index, Range rows) const {
    if (Size(rows) == 0) return;
    Strip strip = strips_[index];
    const int64_t stride = Copied(strip, 0, index).b_stride;
    strip.b += rows.begin * strip.b_stride;
    strips_.kernels().copy_strip(strip, Size(rows),
                                 Copy(index) + rows.begin * stride);
  }

  void MultiplyBlock(const Strip& strip, int64_t block, int worker) const {
    strips_.kernels().multiply_pieces(strip, a_, a_.blocks[block],
                                      a_.blocks[block + 1].piece, Sums(worker));
  }

  // The pieces of some rows lie in runs, between those of the block's others.
  void MultiplyRows(const Strip& strip, int64_t block, Range rows,
                    int worker) const {
    BlockStart next = a_.blocks[block];
    const BlockStart end = a_.blocks[block + 1];
    if (Size(rows) == end.row - next.row) {
      return MultiplyBlock(strip, block, worker);
    }
    const auto pass = [&](bool ours) {
      for (; next.piece < end.piece; ++next.piece) {
        const Piece piece = a_.pieces[next.piece];
        if (ours != (RowOf(piece) >= rows.begin && RowOf(piece) < rows.end))
          break;
        next.entry += LengthOf(piece);
      }
    };
    for (pass(false); next.piece < end.piece; pass(false)) {
      const BlockStart start = next;
      pass(true);
      strips_.kernels().multiply_pieces(strip, a_, start, next.piece,
                                        Sums(worker));
    }
  }

  const SparseArrays& a_;
  const Strips& strips_;
  const SparsePlan& plan_;
  std::byte* scratch_;
};

absl::StatusOr<size_t> SparseScratchBytes(int64_t cols, const SparseWeights& a,
                                          int64_t (SparsePlan::*copies)() const,
                                          const Context* context) {
  // The count of workers must round as the call's does.
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("b", a.cols(), cols));
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            KernelsFor<SparseKernels>(context));
  const SparsePlan plan(Access::Packed(a).arrays(), *kernels, cols, context);
  return LentBytes(plan.ScratchFor((plan.*copies)()));
}

}  // namespace
}  // namespace internal

absl::Status MatMul(const SparseWeights& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  internal::Call call(context, internal::Call::kProduct);
  const internal::SparseArrays arrays = internal::Access::Packed(a).arrays();
  NARROWMM_ASSIGN_OR_RETURN(
      const auto strips,
      internal::Strips::Check(a.rows(), a.cols(), b, c, options, call));
  if (c.empty()) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch(
      {{"a", a.bytes()}, {"b", b}, {"c", c}, {"bias", options.bias}}));
  const internal::SparsePlan plan(arrays, strips.kernels(), b.cols(), context);
  NARROWMM_ASSIGN_OR_RETURN(std::byte* const scratch,
                            call.Scratch(plan.ScratchFor(plan.copies())));
  const internal::SparseProduct product(arrays, strips, plan, scratch);
  plan.takes_whole_strips() ? product.RunWholeStrips(call)
                            : product.RunShared(call);
  return absl::OkStatus();
}

absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const Context* context) {
  return internal::SparseScratchBytes(
      cols, a, &internal::SparsePlan::most_copies, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const SparseOptions& /*options*/,
                                    const Context* context) {
  return internal::SparseScratchBytes(cols, a, &internal::SparsePlan::copies,
                                      context);
}

}  // namespace narrowmm
