// Gathering the rows of y by expert, and cutting that work into tasks. No
// result depends on it.

#ifndef NARROWMM_EXPERTS_SCHEDULE_H_
#define NARROWMM_EXPERTS_SCHEDULE_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// The most rows in a task. A plain product reads its weights again about as
// often.
constexpr int64_t kMostTaskRows = 128;

// What bounds a schedule, whichever experts are chosen.
struct MixtureSize {
  int64_t experts;
  int64_t rows;          // Of y.
  Range cols;            // The channels to compute.
  int64_t weight_bytes;  // Of those channels, in the largest expert.
};

// About how long one core takes, if the rows spread over all the experts.
double MixtureCycles(const MixtureSize& size);

struct ExpertTask {
  int64_t expert;
  const int64_t* rows;  // Of y, in ascending order.
  int64_t row_count;
  Range cols;
};

// It lies in memory that threads share, so that one can fill it for all.
class Schedule {
 public:
  static int64_t Bytes(const MixtureSize& size, int workers);

  Schedule(const MixtureSize& size, int workers, std::byte* memory);

  // The indices in `chosen` are in range.
  void Fill(MatrixView<const int32_t> chosen) const;

  // The longest come first.
  int64_t count() const { return *count_; }
  const ExpertTask& operator[](int64_t index) const { return tasks_[index]; }

 private:
  // Lists each expert's rows, with all the channels. Returns where that ends.
  ExpertTask* Gather(MatrixView<const int32_t> chosen) const;

  MixtureSize size_;
  int workers_;
  int64_t* count_;
  int64_t* ends_;  // Of each expert's rows.
  int64_t* rows_;
  ExpertTask* batches_;
  ExpertTask* tasks_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_EXPERTS_SCHEDULE_H_
