// Takes one batch of texts through an encoder.

#ifndef NARROWMM_MODELS_BATCH_H_
#define NARROWMM_MODELS_BATCH_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/context.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/models/kernel.h"
#include "narrowmm/models/model.h"

namespace narrowmm::internal {

// It keeps its memory from one batch to the next, so each thread needs its own.
class BatchRunner {
 public:
  BatchRunner(const EncoderModel& model, Isa isa);

  // The texts have been checked. `executor` may be null.
  absl::Status Run(absl::Span<const TokenizedText> texts, MatrixView<float> out,
                   Executor* executor);

 private:
  using Rows = MatrixView<float>;

  Rows TextRows(Rows rows, int64_t text) const {
    return rows.Rows(starts_[text], starts_[text + 1] - starts_[text]);
  }

  absl::Status LookUp(Rows states);
  absl::Status Attend(Rows projections, bool first_only);
  // Moves each text's first row up to the row of the text's number.
  Rows KeepFirstTokens(Rows rows) const;
  absl::Status FeedForward(const EncoderLayer& layer, Rows mixed, Rows states);
  absl::Status Finish(Rows states, Rows out);

  absl::Status MultiplyAndActivate(Rows x, const Linear& dense,
                                   HeadActivation activation, Rows y);
  absl::Status Multiply(Rows x, const Linear& linear, Rows y,
                        const Epilogue& epilogue = {});
  absl::StatusOr<QuantizedActivations> RotateAndQuantize(Rows x);
  absl::Status Normalize(const Norm& norm, Rows states);

  const EncoderModel& model_;
  const EncoderKernels& kernels_;
  Context context_;
  absl::Span<const TokenizedText> texts_;
  std::vector<int64_t> starts_;  // Each text's first row, and then the end.
  std::vector<float> scales_;
  Buffer states_, projections_, codes_, scratch_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_MODELS_BATCH_H_
