// Measuring a kernel's error and speed.

#ifndef NARROWMM_CLI_TRIAL_H_
#define NARROWMM_CLI_TRIAL_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/cli/load.h"

namespace narrowmm::cli {

absl::StatusOr<Floats> Gaussians(int64_t rows, int64_t cols, int seed);

double MedianSeconds(absl::FunctionRef<void()> call);

// Some activations, and their product with the weights in fp64.
class Trial {
 public:
  // `input` may be empty, for Gaussian activations. Of a long one, rows are
  // taken at even steps from the first.
  static absl::StatusOr<Trial> Make(MatrixView<const float> weights,
                                    bool transposed,
                                    MatrixView<const float> input,
                                    std::vector<int64_t> batches,
                                    Context& context);

  int64_t checked_rows() const { return exact_.view().rows(); }

  // Fills in the size, the errors and the timings.
  absl::Status Measure(const DenseWeights& weights, bool f32_activations,
                       Context& context, KernelFinding& finding);

 private:
  Errors Compare() const;

  std::vector<int64_t> batches_;
  Floats x_;
  Floats y_;
  internal::OwnedMatrix<double> exact_;
};

}  // namespace narrowmm::cli

#endif  // NARROWMM_CLI_TRIAL_H_
