#include "narrowmm/cli/trial.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/timing.h"

namespace narrowmm::cli {
namespace {

// fp64 is slow. With Gaussians the error is the same for every row, but for
// chance.
int64_t RowsToCheck(int64_t input_rows, int64_t weights) {
  constexpr int64_t kGaussianRows = 8;
  constexpr int64_t kLeastRows = 64;
  constexpr int64_t kProducts = int64_t{1} << 32;
  if (input_rows == 0) return kGaussianRows;
  return std::min(input_rows, std::max(kLeastRows, kProducts / weights));
}

absl::Status CheckInput(MatrixView<const float> input) {
  bool all_zeros = !input.empty();
  for (int64_t m = 0; m < input.rows(); ++m) {
    for (int64_t k = 0; k < input.cols(); ++k) {
      all_zeros &= input(m, k) == 0;
      if (std::isfinite(input(m, k))) continue;
      return Invalid("the input at row ", m, ", column ", k, " is ",
                     input(m, k));
    }
  }
  return all_zeros ? Invalid("the input is all zeros, which shows no error")
                   : absl::OkStatus();
}

void MultiplyExactly(MatrixView<const float> x, MatrixView<const float> weights,
                     bool transposed, MatrixView<double> y, Context& context) {
  constexpr int64_t kChannels = 32;
  const int64_t cols = x.cols();
  internal::Call call(&context);
  const double products =
      static_cast<double>(y.rows() * y.cols()) * static_cast<double>(cols);
  call.Run(call.Workers(products), internal::CeilDiv(y.cols(), kChannels),
           [&](int /*worker*/, int64_t task) {
             const int64_t first = task * kChannels;
             const int64_t count = std::min(kChannels, y.cols() - first);
             for (int64_t m = 0; m < y.rows(); ++m) {
               double* const sums = &y(m, first);
               std::fill_n(sums, count, 0);
               for (int64_t k = 0; k < cols && transposed; ++k) {
                 for (int64_t n = 0; n < count; ++n) {
                   sums[n] += double{x(m, k)} * weights(k, first + n);
                 }
               }
               for (int64_t n = 0; n < count && !transposed; ++n) {
                 sums[n] = std::transform_reduce(
                     x.row(m), x.row(m) + cols, weights.row(first + n), 0.0,
                     std::plus<>(), std::multiplies<double>());
               }
             }
           });
}

double Ratio(double error, double whole) {
  return error == 0 ? 0 : error / whole;
}

}  // namespace

absl::StatusOr<Floats> Gaussians(int64_t rows, int64_t cols, int seed) {
  NARROWMM_ASSIGN_OR_RETURN(Floats matrix, Floats::Allocate(rows, cols));
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::generate_n(matrix.view().data(), rows * cols,
                  [&] { return normal(engine); });
  return matrix;
}

double MedianSeconds(absl::FunctionRef<void()> call) {
  constexpr int kRounds = 5;
  constexpr double kRoundSeconds = 0.01;
  std::vector<double> rounds(kRounds);
  for (double& round : rounds) {
    round = bench::SecondsPerCall(call, kRoundSeconds);
  }
  return bench::Median(rounds);
}

absl::StatusOr<Trial> Trial::Make(MatrixView<const float> weights,
                                  bool transposed,
                                  MatrixView<const float> input,
                                  std::vector<int64_t> batches,
                                  Context& context) {
  NARROWMM_RETURN_IF_ERROR(CheckInput(input));
  const int64_t n = transposed ? weights.cols() : weights.rows();
  const int64_t k = transposed ? weights.rows() : weights.cols();
  const int64_t checked = RowsToCheck(input.rows(), n * k);
  const int64_t rows = std::max(batches.back(), checked);
  Trial trial;
  trial.batches_ = std::move(batches);
  NARROWMM_ASSIGN_OR_RETURN(trial.x_, input.empty()
                                          ? Gaussians(rows, k, 1)
                                          : Floats::Allocate(rows, k));
  for (int64_t m = 0; m < rows && !input.empty(); ++m) {
    const double step =
        static_cast<double>(input.rows()) / static_cast<double>(checked);
    const auto from =
        static_cast<int64_t>(static_cast<double>(m % checked) * step);
    std::copy_n(input.row(from), k, trial.x_.view().row(m));
  }
  NARROWMM_ASSIGN_OR_RETURN(trial.y_, Floats::Allocate(rows, n));
  NARROWMM_ASSIGN_OR_RETURN(
      trial.exact_, internal::OwnedMatrix<double>::Allocate(checked, n));
  MultiplyExactly(trial.x_.view(), weights, transposed, trial.exact_.view(),
                  context);
  return trial;
}

absl::Status Trial::Measure(const DenseWeights& weights, bool f32_activations,
                            Context& context, KernelFinding& finding) {
  MatMulOptions options;
  options.f32_activations = f32_activations;
  const auto multiply = [&](int64_t rows) {
    const MatrixView<const float> x = x_.view().Rows(0, rows);
    const MatrixView<float> y = y_.view().Rows(0, rows);
    return MatMul(x, weights, y, options, &context);
  };
  NARROWMM_RETURN_IF_ERROR(multiply(x_.view().rows()));
  finding.errors = Compare();
  const auto count = static_cast<double>(weights.rows() * weights.cols());
  finding.bits_per_weight =
      static_cast<double>(weights.bytes().size()) * 8 / count;
  for (const int64_t batch : batches_) {
    finding.timings.push_back(
        {batch, MedianSeconds([&] { multiply(batch).IgnoreError(); }),
         2 * count * static_cast<double>(batch)});
  }
  return absl::OkStatus();
}

Errors Trial::Compare() const {
  // The mean of a few channels is no offset, but part of the result.
  constexpr int64_t kLeastCentred = 16;
  const MatrixView<const double> exact = exact_.view();
  const int64_t cols = exact.cols();
  double all_errors = 0;
  double all_squares = 0;
  double centred = 0;
  for (int64_t m = 0; m < exact.rows(); ++m) {
    const double mean = cols < kLeastCentred
                            ? 0
                            : std::reduce(exact.row(m), exact.row(m) + cols) /
                                  static_cast<double>(cols);
    double errors = 0;
    double squares = 0;
    double spread = 0;
    for (int64_t n = 0; n < cols; ++n) {
      errors += std::pow(y_.view()(m, n) - exact(m, n), 2);
      squares += std::pow(exact(m, n), 2);
      spread += std::pow(exact(m, n) - mean, 2);
    }
    all_errors += errors;
    all_squares += squares;
    // Outputs that are all alike have no spread, but for rounding.
    centred += Ratio(errors, spread > squares * 1e-12 ? spread : squares);
  }
  return {std::sqrt(Ratio(all_errors, all_squares)),
          std::sqrt(centred / static_cast<double>(exact.rows()))};
}

}  // namespace narrowmm::cli
