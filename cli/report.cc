// report: which matrices and kernels to try, and which kernel to advise.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "narrowmm/base/status.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/cli/input.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/cli/trial.h"
#include "narrowmm/formats/where.h"

namespace narrowmm::cli {
namespace {

using internal::InFile;

// A quantized tensor is tried as it is stored, unless a format is asked for.
std::vector<WeightFormat> FormatsToTry(const Layer& layer,
                                       const Request& request) {
  if (!request.format.name.empty() || IsQuantized(layer.tensor)) {
    return {request.format};
  }
  // The last is as it is stored, which counts only if that is none of the
  // others.
  return {{"int4", 32},
          {"int4", 128},
          {"int8", kWholeRow},
          {"int8", 32},
          {"int16"},
          {"fp16"},
          {}};
}

// Such as "--as int4 --block 32".
std::string FlagsFor(const WeightFormat& format) {
  if (format.name.empty()) return "";
  if (format.block == 0) return "--as " + format.name;
  return absl::StrCat(
      "--as ", format.name, " --block ",
      format.block == kWholeRow ? "row" : absl::StrCat(format.block));
}

std::string AllFlags(const WeightFormat& format, bool f32_activations,
                     const Request& request) {
  std::string flags = FlagsFor(format);
  if (f32_activations) flags += " --f32_activations";
  if (request.transposed) flags += " --transposed";
  if (request.importance.has_value() && TakesImportance(format)) {
    flags += " --importance " + Quoted(request.importance->paths()[0]);
  }
  return std::string(absl::StripLeadingAsciiWhitespace(flags));
}

// Adds the findings for one format. With real activations, blockwise weights
// are also tried with those left as f32.
absl::Status TryFormat(const WeightFormat& format, const Layer& layer,
                       const Request& request, Trial& trial, Context& context,
                       std::vector<KernelFinding>& kernels) {
  NARROWMM_ASSIGN_OR_RETURN(
      const DenseWeights weights,
      layer.As(format, /*f32_activations=*/false, context));
  const WeightFormat packed = weights.format();
  if (std::any_of(kernels.begin(), kernels.end(), [&](const auto& kernel) {
        return kernel.name == Describe(packed);
      })) {
    return absl::OkStatus();
  }
  NARROWMM_ASSIGN_OR_RETURN(const FormatTraits traits, TraitsOf(packed));
  std::vector<bool> choices = {request.f32_activations};
  if (!request.f32_activations && !request.input.empty() && traits.has_blocks) {
    choices.push_back(true);
  }
  for (const bool f32 : choices) {
    KernelFinding finding;
    finding.name = Describe(packed) + (f32 ? ", f32 x" : "");
    finding.flags = AllFlags(
        format.name.empty() && !IsQuantized(layer.tensor) ? packed : format,
        f32, request);
    NARROWMM_RETURN_IF_ERROR(trial.Measure(weights, f32, context, finding));
    kernels.push_back(std::move(finding));
  }
  return absl::OkStatus();
}

// Of two that are about as small, the first is the faster.
std::optional<size_t> SmallestWithin(
    double error, const std::vector<KernelFinding>& kernels) {
  std::optional<size_t> best;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].refusal.empty() && kernels[i].errors.centred <= error &&
        (!best.has_value() ||
         kernels[i].bits_per_weight < 0.98 * kernels[*best].bits_per_weight)) {
      best = i;
    }
  }
  return best;
}

Advice Advise(const std::vector<KernelFinding>& kernels) {
  const std::optional<size_t> accurate = SmallestWithin(kAccurate, kernels);
  Advice advice = {accurate.value_or(0), accurate.has_value(), {}};
  for (size_t i = 0; i < kernels.size() && !accurate.has_value(); ++i) {
    const KernelFinding& held = kernels[advice.use];
    if (kernels[i].refusal.empty() &&
        (!held.refusal.empty() ||
         !(held.errors.centred <= kernels[i].errors.centred))) {
      advice.use = i;
    }
  }
  const std::optional<size_t> small = SmallestWithin(kUsualForInt4, kernels);
  // A few percent of size are worth no error.
  if (small.has_value() && kernels[*small].bits_per_weight <
                               0.8 * kernels[advice.use].bits_per_weight) {
    advice.smaller = small;
  }
  return advice;
}

// Fails only if no format can hold the weights.
absl::Status MeasureDense(const Layer& layer, const Request& request,
                          Context& context, MatrixFinding& matrix) {
  if (layer.rows() == 0 || layer.cols() == 0) {
    return Invalid(Quoted(matrix.name), " has no values");
  }
  Input input;
  Input::Batch batch;
  if (!request.input.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(input, Input::Read(request.input, context));
    NARROWMM_ASSIGN_OR_RETURN(batch, input.For(layer.rows(), layer.cols()));
    if (batch.rows.empty()) {
      return InFile(request.input, Invalid("there are no rows"));
    }
  }
  std::vector<int64_t> batches = {1, 32};
  if (request.batch.has_value()) batches = {*request.batch};
  Trial trial;
  {
    NARROWMM_ASSIGN_OR_RETURN(const Floats values,
                              ReadFloats(layer.tensor, context));
    NARROWMM_ASSIGN_OR_RETURN(
        trial, Trial::Make(values.view(), layer.transposed, batch.rows, batches,
                           context));
  }

  absl::Status refusal;
  bool measured = false;
  for (const WeightFormat& format : FormatsToTry(layer, request)) {
    const absl::Status status =
        TryFormat(format, layer, request, trial, context, matrix.kernels);
    measured |= status.ok();
    refusal.Update(status);
    if (!status.ok() && !format.name.empty()) {
      matrix.kernels.push_back({Describe(format),
                                FlagsFor(format),
                                std::string(status.message()),
                                0,
                                {},
                                {}});
    }
  }
  if (!measured) return refusal;
  matrix.input_rows = batch.rows.rows();
  matrix.checked_rows = trial.checked_rows();
  if (!request.input.empty()) matrix.advice = Advise(matrix.kernels);
  return absl::OkStatus();
}

absl::StatusOr<MatrixFinding> MeasureSparse(const std::string& path,
                                            const SparseWeights& a,
                                            const Request& request,
                                            Context& context) {
  MatrixFinding matrix;
  matrix.name = path;
  matrix.type = "sparse";
  matrix.rows = a.rows();
  matrix.cols = a.cols();
  matrix.entries = a.entries();
  matrix.packed_bytes = a.bytes().size();
  KernelFinding& kernel = matrix.kernels.emplace_back();
  kernel.name = "spmm";
  std::vector<int64_t> widths = {1, 64, 256};
  if (request.batch.has_value()) widths = {*request.batch};
  for (const int64_t width : widths) {
    NARROWMM_ASSIGN_OR_RETURN(Floats c, Floats::Allocate(a.rows(), width));
    NARROWMM_ASSIGN_OR_RETURN(const Floats b, Gaussians(a.cols(), width, 1));
    const auto multiply = [&] {
      return MatMul(a, b.view(), c.view(), {}, &context);
    };
    NARROWMM_RETURN_IF_ERROR(multiply());
    kernel.timings.push_back({width,
                              MedianSeconds([&] { multiply().IgnoreError(); }),
                              2.0 * static_cast<double>(a.entries() * width)});
  }
  return matrix;
}

// A model repeats its layers, so only one of each shape and type is taken.
absl::StatusOr<std::vector<Layer>> ChooseLayers(const Request& request,
                                                const WeightFile& file) {
  constexpr size_t kMostMatrices = 5;
  std::vector<Layer> chosen;
  if (!request.tensor.empty() || !request.input.empty() ||
      request.expert.has_value() || request.importance.has_value() ||
      (file.tensors.size() == 1 && file.Matrices().empty())) {
    NARROWMM_ASSIGN_OR_RETURN(chosen.emplace_back(),
                              ChosenLayer(request, file));
    return chosen;
  }
  NARROWMM_RETURN_IF_ERROR(file.model.completeness());
  std::set<std::pair<std::vector<int64_t>, std::string>> seen;
  for (const Tensor* tensor : file.Matrices()) {
    if (chosen.size() < kMostMatrices &&
        seen.emplace(tensor->shape, tensor->type).second) {
      const bool has_experts =
          tensor->shape.size() == 3 &&
          (tensor->type == kPackedType || tensor->scale != nullptr ||
           tensor->order == WeightOrder::kKByN);
      NARROWMM_ASSIGN_OR_RETURN(
          chosen.emplace_back(),
          Layer::Of(*tensor,
                    has_experts ? std::optional<int64_t>(0) : std::nullopt,
                    request.transposed, request));
    }
  }
  if (chosen.empty()) {
    return InFile(file.path,
                  Invalid("there is no matrix of a type that can be read"));
  }
  return chosen;
}

// A matrix that cannot be measured costs the others nothing. `unnamed` is what
// to call one that has no name.
absl::Status ReportLayers(const std::vector<Layer>& layers,
                          const std::string& unnamed, const Request& request,
                          Context& context) {
  std::vector<MatrixFinding> matrices;
  size_t refused = 0;
  for (const Layer& layer : layers) {
    MatrixFinding& matrix = matrices.emplace_back();
    matrix.name = layer.tensor.name.empty() ? unnamed : layer.tensor.name;
    matrix.type = layer.tensor.type;
    matrix.rows = layer.rows();
    matrix.cols = layer.cols();
    matrix.expert = layer.expert;
    matrix.is_quantized = IsQuantized(layer.tensor);
    if (absl::Status status = MeasureDense(layer, request, context, matrix);
        !status.ok()) {
      if (++refused == layers.size()) return status;
      matrix.refusal = status.message();
    }
    if (request.json) continue;
    if (matrices.size() == 1) PrintHeading(matrix, context);
    PrintMatrix(matrix);
  }
  if (request.json) PrintReportAsJson(matrices, context);
  return absl::OkStatus();
}

}  // namespace

absl::Status ReportGenerated(const Request& request, Context& context) {
  constexpr int64_t kSize = 4096;
  NARROWMM_ASSIGN_OR_RETURN(const Floats weights, Gaussians(kSize, kSize, 2));
  const Tensor tensor = {"",
                         "F32",
                         {kSize, kSize},
                         false,
                         {reinterpret_cast<const char*>(weights.view().data()),
                          kSize * kSize * sizeof(float)}};
  return ReportLayers({{tensor}}, "", request, context);
}

absl::Status Report(const Request& request, const WeightFile& file,
                    Context& context) {
  if (!file.sparse.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(const auto layers, ChooseLayers(request, file));
    return ReportLayers(layers, file.path, request, context);
  }
  NARROWMM_ASSIGN_OR_RETURN(
      const MatrixFinding matrix,
      MeasureSparse(file.path, *file.sparse, request, context));
  if (request.json) {
    PrintReportAsJson({matrix}, context);
  } else {
    PrintHeading(matrix, context);
    PrintMatrix(matrix);
  }
  return absl::OkStatus();
}

}  // namespace narrowmm::cli
