// Multiplying a packed matrix.

#include "narrowmm/spmm/spmm.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"
#include "narrowmm/spmm/strips.h"
#include "narrowmm/spmm/tasks.h"

namespace narrowmm {
namespace internal {
namespace {

constexpr int64_t kStripRowBytes = kSparseStripCols * sizeof(float);
// With this many strips for each worker, a task is a whole strip.
constexpr int64_t kStripsPerWorker = 8;
// More workers than this would each repeat the copy of a strip for too little
// work, and so share one. Fewer would spend more on passing its lines around.
constexpr int kMostWorkersApart = 4;
// With more than this for each worker, cores that differ in speed lose more
// time to even shares than a last round of blocks does.
constexpr double kMostEvenCycles = 1e6;

// A worker's scratch holds the sums of unfinished rows. A strip of B may be
// copied too: aligned, and free of the cache conflicts that a stride can cause.
struct SparsePlan {
  SparsePlan(const SparseArrays& a, const SparseKernels& kernels, int64_t cols,
             const Context* context)
      : strips(CountStrips(kernels, cols)),
        cycles(static_cast<double>(a.entry_count + 4 * a.rows) *
               EntryCycles(cols)),
        workers(CountWorkers(Concurrency(context), IsShared(context), cycles)),
        sums_bytes(Least(a.rows, kBlockRows) * kStripRowBytes),
        copy_bytes(a.cols * kStripRowBytes <= kCachedStripBytes &&
                           a.entry_count >= 16 * a.cols
                       ? a.cols * kStripRowBytes
                       : 0) {}

  bool takes_whole_strips() const {
    return workers == 1 || strips >= kStripsPerWorker * workers;
  }
  bool runs_apart() const {
    return takes_whole_strips() ||
           (copy_bytes != 0 && workers <= kMostWorkersApart);
  }

  int64_t BytesApart() const {
    return Call::PreparedBytes(workers, sums_bytes + copy_bytes);
  }
  int64_t BytesShared(int64_t copies) const {
    return workers * sums_bytes + copies * copy_bytes;
  }
  int64_t Bytes() const {
    return runs_apart() ? BytesApart() : BytesShared(strips);
  }
  // For any fewer columns too.
  int64_t MostBytes() const {
    if (workers <= kMostWorkersApart) return BytesApart();
    return Most(BytesApart(),
                BytesShared(Least(strips, kStripsPerWorker * workers)));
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
                const SparsePlan& plan)
      : a_(a), strips_(strips), plan_(plan) {}

  absl::Status RunWholeStrips(Call& call) const {
    return RunApart(
        call, 1,
        [&](int64_t index, int64_t /*task*/, float* copy, float* sums) {
          const Strip strip = WithCopy(strips_[index], 0, copy);
          for (int64_t block = 0; block < a_.block_count; ++block) {
            MultiplyBlock(strip, block, sums);
          }
        });
  }

  absl::Status RunTasks(Call& call) const {
    if (!plan_.runs_apart()) return RunShared(call);
    const SparseTasks tasks = Tasks();
    return RunApart(call, tasks.per_strip(),
                    [&](int64_t strip, int64_t i, float* copy, float* sums) {
                      Multiply(tasks.InStrip(strip, i), copy, sums);
                    });
  }

 private:
  static float* FloatsAt(std::byte* bytes) {
    return reinterpret_cast<float*>(bytes);
  }

  SparseTasks Tasks() const {
    return {a_, plan_.strips, plan_.workers, plan_.cycles};
  }

  // Calls task(strip, i, copy, sums) for each i below `per_strip`.
  template <typename Task>
  absl::Status RunApart(Call& call, int64_t per_strip, Task task) const {
    return call.RunPrepared(
        plan_.workers, plan_.copy_bytes + plan_.sums_bytes, plan_.strips,
        per_strip,
        [&](std::byte* own, int64_t strip) {
          WithCopy(strips_[strip], a_.cols, FloatsAt(own));
        },
        [&](std::byte* own, int64_t strip, int64_t i) {
          task(strip, i, FloatsAt(own), FloatsAt(own + plan_.copy_bytes));
        });
  }

  absl::Status RunShared(Call& call) const {
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const scratch,
                              call.Scratch(plan_.Bytes()));
    const auto copy_of = [&](int64_t strip) {
      return FloatsAt(scratch + plan_.BytesShared(strip));
    };
    if (plan_.copy_bytes != 0) {
      const EvenSplit parts(a_.cols, CeilDiv(plan_.workers, plan_.strips));
      call.RunFirst(plan_.workers, plan_.strips * parts.count(),
                    [&](int /*worker*/, int64_t i) {
                      const int64_t strip = i / parts.count();
                      CopyRows(strips_[strip], parts[i % parts.count()],
                               copy_of(strip));
                    });
    }
    const auto multiply = [&](int worker, const SparseTask& task) {
      Multiply(task, copy_of(task.strip),
               FloatsAt(scratch + worker * plan_.sums_bytes));
    };
    const EvenShares shares(a_, plan_.strips, plan_.workers);
    if (plan_.cycles < kMostEvenCycles * plan_.workers && shares.Suits()) {
      call.Run(plan_.workers, plan_.workers, [&](int worker, int64_t share) {
        shares.ForEachTask(
            share, [&](const SparseTask& task) { multiply(worker, task); });
      });
    } else {
      const SparseTasks tasks = Tasks();
      call.Run(plan_.workers, tasks.count(),
               [&](int worker, int64_t i) { multiply(worker, tasks[i]); });
    }
    return absl::OkStatus();
  }

  // The strip with `copy` for its B, after writing so many of its rows there.
  Strip WithCopy(Strip strip, int64_t rows, float* copy) const {
    if (plan_.copy_bytes != 0) strips_.kernels().copy_strip(strip, rows, copy);
    return strip;
  }

  void CopyRows(Strip strip, Range rows, float* copy) const {
    if (Size(rows) == 0) return;
    strip.b += rows.begin * strip.b_stride;
    WithCopy(strip, Size(rows),
             copy + rows.begin * WithCopy(strip, 0, copy).b_stride);
  }

  void Multiply(const SparseTask& task, float* copy, float* sums) const {
    if (Size(task.rows) == 0) return;
    const Strip strip = task.cuts == 1
                            ? WithCopy(strips_[task.strip], 0, copy)
                            : strips_.Cut(task.strip, task.cut, task.cuts);
    if (strip.cols != 0) MultiplyRows(strip, task.block, task.rows, sums);
  }

  void MultiplyBlock(const Strip& strip, int64_t block, float* sums) const {
    MultiplyPieces(strip, a_.blocks[block], a_.blocks[block + 1].piece, sums);
  }

  void MultiplyPieces(Strip strip, BlockStart start, int64_t end_piece,
                      float* sums) const {
    const SparseKernels& kernels = strips_.kernels();
    if (a_.entries != nullptr) {
      return kernels.multiply_pieces(strip, a_, start, end_piece, sums);
    }
    strip.row_scales = a_.narrow.row_scales;
    alignas(kCacheLine) Entry entries[kWidenedEntries];
    SparseArrays batch = a_;
    batch.entries = entries;
    while (start.piece < end_piece) {
      int64_t piece = start.piece;
      int64_t count = 0;
      for (; piece < end_piece &&
             count + LengthOf(a_.pieces[piece]) <= kWidenedEntries;
           ++piece) {
        count += LengthOf(a_.pieces[piece]);
      }
      batch.entry_count = count;
      kernels.widen(a_.narrow, {start.entry, start.entry + count}, entries);
      kernels.multiply_pieces(strip, batch, {start.row, start.piece, 0}, piece,
                              sums);
      start = {start.row, piece, start.entry + count};
    }
  }

  // The pieces of some rows lie in runs, between those of the block's others.
  void MultiplyRows(const Strip& strip, int64_t block, Range rows,
                    float* sums) const {
    BlockStart next = a_.blocks[block];
    const BlockStart end = a_.blocks[block + 1];
    if (Size(rows) == end.row - next.row) {
      return MultiplyBlock(strip, block, sums);
    }
    const auto pass = [&](bool ours) {
      for (; next.piece < end.piece; ++next.piece) {
        const Piece piece = a_.pieces[next.piece];
        const int64_t row = RowOf(piece);
        if (ours != (row >= rows.begin && row < rows.end)) break;
        next.entry += LengthOf(piece);
      }
    };
    for (pass(false); next.piece < end.piece; pass(false)) {
      const BlockStart start = next;
      pass(true);
      MultiplyPieces(strip, start, next.piece, sums);
    }
  }

  const SparseArrays& a_;
  const Strips& strips_;
  const SparsePlan& plan_;
};

absl::StatusOr<size_t> SparseScratchBytes(int64_t cols, const SparseWeights& a,
                                          int64_t (SparsePlan::*bytes)() const,
                                          const Context* context) {
  // The count of workers must round as the call's does.
  const FloatMode mode;
  NARROWMM_RETURN_IF_ERROR(CheckSizes("b", a.cols(), cols));
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            KernelsFor<SparseKernels>(context));
  const SparsePlan plan(Access::Packed(a).arrays(), *kernels, cols, context);
  return LentBytes((plan.*bytes)());
}

}  // namespace
}  // namespace internal

absl::Status MatMul(const SparseWeights& a, MatrixView<const float> b,
                    MatrixView<float> c, const SparseOptions& options,
                    Context* context) {
  internal::Call call(context, internal::Call::kShareable);
  const internal::SparseArrays arrays = internal::Access::Packed(a).arrays();
  NARROWMM_ASSIGN_OR_RETURN(
      const auto strips,
      internal::Strips::Check(a.rows(), a.cols(), b, c, options, call));
  if (c.empty()) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(call.CheckScratch(
      {{"a", a.bytes()}, {"b", b}, {"c", c}, {"bias", options.bias}}));
  const internal::SparsePlan plan(arrays, strips.kernels(), b.cols(), context);
  const internal::SparseProduct product(arrays, strips, plan);
  return plan.takes_whole_strips() ? product.RunWholeStrips(call)
                                   : product.RunTasks(call);
}

absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const Context* context) {
  return internal::SparseScratchBytes(cols, a, &internal::SparsePlan::MostBytes,
                                      context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t cols, const SparseWeights& a,
                                    const SparseOptions& /*options*/,
                                    const Context* context) {
  return internal::SparseScratchBytes(cols, a, &internal::SparsePlan::Bytes,
                                      context);
}

}  // namespace narrowmm
