#include "narrowmm/experts/schedule.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "narrowmm/internal/dense/plan.h"

namespace narrowmm::internal {
namespace {

// Each task gathers and packs its rows anew, so none is cut shorter than this
// part of a worker's share.
constexpr int64_t kMostTasksPerWorker = 8;
// Nor shorter than this, unless a worker would then have none.
constexpr double kLeastTaskCycles = 60'000;

int64_t MostBatches(const MixtureSize& size) {
  return Least(size.rows, size.experts) + size.rows / kMostTaskRows;
}

// A batch has one task, and less than one more for each shortest one's time.
int64_t MostTasks(const MixtureSize& size, int workers) {
  return MostBatches(size) + workers * kMostTasksPerWorker + 1;
}

// Experts come from memory, however small each is.
double BatchCycles(const MixtureSize& size, int64_t rows, int64_t batches = 1) {
  return static_cast<double>(size.weight_bytes) / kCacheLine *
         static_cast<double>(rows + batches * kMemoryLineCycles);
}

}  // namespace

double MixtureCycles(const MixtureSize& size) {
  return BatchCycles(size, size.rows, Least(size.rows, size.experts));
}

int64_t Schedule::Bytes(const MixtureSize& size, int workers) {
  return RoundUp((1 + size.experts + size.rows) * int64_t{sizeof(int64_t)} +
                     (MostBatches(size) + MostTasks(size, workers)) *
                         int64_t{sizeof(ExpertTask)},
                 kCacheLine);
}

Schedule::Schedule(const MixtureSize& size, int workers, std::byte* memory)
    : size_(size),
      workers_(workers),
      count_(reinterpret_cast<int64_t*>(memory)),
      ends_(count_ + 1),
      rows_(ends_ + size.experts),
      batches_(reinterpret_cast<ExpertTask*>(rows_ + size.rows)),
      tasks_(batches_ + MostBatches(size)) {}

ExpertTask* Schedule::Gather(MatrixView<const int32_t> chosen) const {
  const auto for_each_row = [chosen](auto use) {
    for (int64_t m = 0; m < chosen.rows(); ++m) {
      for (int64_t c = 0; c < chosen.cols(); ++c) {
        use(m * chosen.cols() + c, chosen(m, c));
      }
    }
  };
  std::fill_n(ends_, size_.experts, 0);
  for_each_row([&](int64_t /*row*/, int64_t expert) { ++ends_[expert]; });
  ExpertTask* batch = batches_;
  for (int64_t expert = 0, first = 0; expert < size_.experts; ++expert) {
    const int64_t rows = std::exchange(ends_[expert], first);
    if (rows == 0) continue;
    for (int64_t done = 0; done < rows; ++batch) {
      // Of two that are needed, neither is left with a few rows.
      const int64_t left = rows - done;
      const int64_t count =
          left <= kMostTaskRows ? left : Least(CeilDiv(left, 2), kMostTaskRows);
      *batch = {expert, rows_ + first + done, count, size_.cols};
      done += count;
    }
    first += rows;
  }
  for_each_row(
      [&](int64_t row, int64_t expert) { rows_[ends_[expert]++] = row; });
  return batch;
}

void Schedule::Fill(MatrixView<const int32_t> chosen) const {
  ExpertTask* const end = Gather(chosen);
  if (workers_ == 1) {
    *count_ = std::copy(batches_, end, tasks_) - tasks_;
    return;
  }
  std::sort(batches_, end, [](const ExpertTask& a, const ExpertTask& b) {
    return std::pair(b.row_count, a.rows) < std::pair(a.row_count, b.rows);
  });
  const int64_t origin = size_.cols.begin / kPanelCols * kPanelCols;
  const int64_t panels = CeilDiv(size_.cols.end - origin, kPanelCols);
  double left = BatchCycles(size_, size_.rows, end - batches_);
  const double share = left / workers_;
  const double shortest =
      std::max(share / kMostTasksPerWorker, std::min(share, kLeastTaskCycles));

  ExpertTask* task = tasks_;
  for (const ExpertTask* batch = batches_; batch != end; ++batch) {
    // As in a plain product, a task has half a worker's share of what is left.
    const double cycles = BatchCycles(size_, batch->row_count);
    const double wanted = std::max(left / (2 * workers_), shortest);
    const auto count = static_cast<int64_t>(cycles / wanted + 0.9);
    const EvenSplit slices(panels, std::clamp<int64_t>(count, 1, panels));
    for (int64_t i = 0; i < slices.count(); ++i, ++task) {
      *task = *batch;
      task->cols = Intersection({origin + slices[i].begin * kPanelCols,
                                 origin + slices[i].end * kPanelCols},
                                size_.cols);
    }
    left -= cycles;
  }
  *count_ = task - tasks_;
}

}  // namespace narrowmm::internal
