#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/kind.h"
#include "narrowmm/cli/weight_file.h"
#include "narrowmm/internal/runtime/status.h"
#include "narrowmm/internal/runtime/timing.h"

namespace narrowmm::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

constexpr size_t kMostMatrices = 5;
// The error is the same for every row, but for chance, and fp64 is slow.
constexpr int64_t kCheckedRows = 8;

absl::StatusOr<Floats> Gaussians(int64_t rows, int64_t cols, int seed) {
  NARROWMM_ASSIGN_OR_RETURN(Floats matrix, Floats::Allocate(rows, cols));
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::generate_n(matrix.view().data(), rows * cols,
                  [&] { return normal(engine); });
  return matrix;
}

// Prints the time of a call and its rate.
void PrintSpeed(absl::FunctionRef<void()> call, double operations) {
  constexpr int kRounds = 5;
  constexpr double kRoundSeconds = 0.01;
  std::vector<double> rounds(kRounds);
  for (double& round : rounds) {
    round = bench::SecondsPerCall(call, kRoundSeconds);
  }
  const double seconds = bench::Median(rounds);
  absl::PrintF(" %11.1f us %8.1f\n", seconds * 1e6, operations / seconds / 1e9);
  std::fflush(stdout);
}

// Gaussian activations, and their product with the weights in fp64.
class Trial {
 public:
  static absl::StatusOr<Trial> Make(MatrixView<const float> weights,
                                    std::vector<int64_t> batches) {
    Trial trial;
    const int64_t rows = std::max(batches.back(), kCheckedRows);
    trial.batches_ = std::move(batches);
    NARROWMM_ASSIGN_OR_RETURN(trial.x_, Gaussians(rows, weights.cols(), 1));
    NARROWMM_ASSIGN_OR_RETURN(trial.y_, Floats::Allocate(rows, weights.rows()));
    NARROWMM_ASSIGN_OR_RETURN(
        trial.exact_,
        internal::OwnedMatrix<double>::Allocate(kCheckedRows, weights.rows()));
    for (int64_t n = 0; n < weights.rows(); ++n) {
      for (int64_t m = 0; m < kCheckedRows; ++m) {
        trial.exact_.view()(m, n) = std::transform_reduce(
            weights.row(n), weights.row(n) + weights.cols(),
            trial.x_.view().row(m), 0.0, std::plus<>(),
            std::multiplies<double>());
      }
    }
    return trial;
  }

  absl::Status Print(const DenseWeights& layer, Context& context) {
    const auto multiply = [&](int64_t rows) {
      return MatMul(x_.view().Rows(0, rows), layer, y_.view().Rows(0, rows), {},
                    &context);
    };
    NARROWMM_RETURN_IF_ERROR(multiply(x_.view().rows()));
    const double error = RelativeError();
    const auto count = static_cast<double>(layer.rows() * layer.cols());
    for (const int64_t batch : batches_) {
      absl::PrintF("  %-22s %11.2f %9.1e %6d", Describe(layer),
                   static_cast<double>(layer.bytes().size()) * 8 / count, error,
                   batch);
      PrintSpeed([&] { multiply(batch).IgnoreError(); },
                 2 * count * static_cast<double>(batch));
    }
    return absl::OkStatus();
  }

 private:
  double RelativeError() const {
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < kCheckedRows * y_.view().cols(); ++i) {
      const double exact = exact_.view().data()[i];
      error += std::pow(y_.view().data()[i] - exact, 2);
      norm += exact * exact;
    }
    return error == 0 ? 0 : std::sqrt(error / norm);
  }

  std::vector<int64_t> batches_;
  Floats x_;
  Floats y_;
  internal::OwnedMatrix<double> exact_;
};

// A quantized `tensor` is timed as it is stored, unless a kind is asked for.
// Fails only if no kind can hold the weights.
absl::Status ReportDense(const std::string& title,
                         MatrixView<const float> weights, const Tensor* tensor,
                         const Request& request, Context& context) {
  if (weights.empty()) return Invalid(title, " has no values");
  std::vector<Kind> kinds = {
      {"int4", 32}, {"int4", 128}, {"int8", {}}, {"int16", {}}, {"fp16", {}}};
  if (!request.kind.name.empty() ||
      (tensor != nullptr && IsQuantized(*tensor))) {
    kinds = {request.kind};
  }
  std::vector<int64_t> batches = {1, 32};
  if (request.batch.has_value()) batches = {*request.batch};
  NARROWMM_ASSIGN_OR_RETURN(Trial trial, Trial::Make(weights, batches));

  absl::PrintF("\n%s, %d x %d\n", title, weights.rows(), weights.cols());
  absl::PrintF("  %-22s %11s %9s %6s %14s %8s\n", "kernel", "bits/weight",
               "error", "batch", "time", "GOP/s");
  absl::Status refusal;
  size_t refused = 0;
  for (const Kind& kind : kinds) {
    const absl::StatusOr<DenseWeights> layer =
        kind.name.empty() && tensor != nullptr ? StoredWeights(*tensor, context)
                                               : PackAs(kind, weights, context);
    if (layer.ok()) {
      NARROWMM_RETURN_IF_ERROR(trial.Print(*layer, context));
    } else {
      refusal = layer.status();
      if (++refused < kinds.size()) {
        absl::PrintF("  %-22s %s\n", kind.name, refusal.message());
      }
    }
  }
  return refused == kinds.size() ? refusal : absl::OkStatus();
}

absl::Status ReportSparse(const std::string& path, const SparseWeights& a,
                          const Request& request, Context& context) {
  std::vector<int64_t> widths = {1, 64, 256};
  if (request.batch.has_value()) widths = {*request.batch};
  absl::PrintF("\n%s, sparse, %d x %d, %d entries, %d bytes packed\n",
               Quoted(path), a.rows(), a.cols(), a.entries(), a.bytes().size());
  absl::PrintF("  %-22s %7s %14s %8s\n", "kernel", "columns", "time", "GOP/s");
  for (const int64_t width : widths) {
    NARROWMM_ASSIGN_OR_RETURN(Floats c, Floats::Allocate(a.rows(), width));
    NARROWMM_ASSIGN_OR_RETURN(const Floats b, Gaussians(a.cols(), width, 1));
    const auto multiply = [&] {
      return MatMul(a, b.view(), c.view(), {}, &context);
    };
    NARROWMM_RETURN_IF_ERROR(multiply());
    absl::PrintF("  %-22s %7d", "spmm", width);
    PrintSpeed([&] { multiply().IgnoreError(); },
               2.0 * static_cast<double>(a.entries() * width));
  }
  return absl::OkStatus();
}

// A model repeats its layers, so only one of each shape and type is taken.
absl::StatusOr<std::vector<const Tensor*>> ChooseTensors(
    const WeightFile& file, const std::string& name) {
  std::vector<const Tensor*> chosen;
  if (!name.empty() || file.tensors.size() == 1) {
    NARROWMM_ASSIGN_OR_RETURN(chosen.emplace_back(), file.Find(name));
    return chosen;
  }
  std::set<std::pair<std::vector<int64_t>, std::string>> seen;
  for (const Tensor* tensor : file.Matrices()) {
    if (chosen.size() < kMostMatrices &&
        seen.emplace(tensor->shape, tensor->type).second) {
      chosen.push_back(tensor);
    }
  }
  if (chosen.empty()) {
    return InFile(file.path,
                  Invalid("there is no matrix of a type that can be read"));
  }
  return chosen;
}

void PrintMachine(const Context& context) {
  absl::PrintF("CPU: %s\nPath: %s, threads: %d\n", bench::CpuName(),
               IsaName(context.isa()), context.executor()->Concurrency());
}

constexpr char kErrorNote[] =
    "Error: relative L2 against fp64, for Gaussian activations\n";

}  // namespace

absl::Status ReportGenerated(const Request& request, Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Floats weights, Gaussians(4096, 4096, 2));
  PrintMachine(context);
  absl::PrintF(kErrorNote);
  return ReportDense("A generated layer", weights.view(), nullptr, request,
                     context);
}

absl::Status Report(const Request& request, const WeightFile& file,
                    Context& context) {
  if (file.sparse.has_value()) {
    PrintMachine(context);
    return ReportSparse(file.path, *file.sparse, request, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto tensors,
                            ChooseTensors(file, request.tensor));
  PrintMachine(context);
  absl::PrintF(kErrorNote);
  for (const Tensor* tensor : tensors) {
    NARROWMM_ASSIGN_OR_RETURN(const Floats weights,
                              ReadFloats(*tensor, context));
    const std::string title =
        absl::StrCat(Quoted(tensor->name.empty() ? file.path : tensor->name),
                     ", ", tensor->type);
    NARROWMM_RETURN_IF_ERROR(
        ReportDense(title, weights.view(), tensor, request, context));
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::cli
