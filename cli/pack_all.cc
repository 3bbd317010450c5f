// pack --all: a whole model into one file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "narrowmm/base/status.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/cli/pack_plan.h"
#include "narrowmm/formats/model_writer.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/os/pages.h"

namespace narrowmm::cli {
namespace {

using internal::InFile;
using internal::ModelWriter;

// How the output will list it.
Tensor Listing(const Step& step) {
  const Tensor& tensor = step.tensor;
  if (!step.format.has_value()) return tensor;
  Tensor packed = {tensor.name, kPackedType, tensor.shape, false, {}};
  if (!step.is_experts) packed.shape = {tensor.rows(), tensor.cols()};
  if (step.transposed) {
    std::iter_swap(packed.shape.end() - 2, packed.shape.end() - 1);
  }
  return packed;
}

bool TakesImportance(const Step& step, const Request& request) {
  return step.format.has_value() && cli::TakesImportance(*step.format) &&
         FindImportance(request, step.tensor.name) != nullptr;
}

absl::Status CheckImportance(const Request& request, const WeightFile& file,
                             const std::vector<Step>& steps) {
  if (!request.importance.has_value()) return absl::OkStatus();
  const bool fits =
      request.importance->Find("").ok()
          ? file.Matrices().size() == 1
          : std::any_of(steps.begin(), steps.end(), [&](const Step& step) {
              return TakesImportance(step, request);
            });
  if (fits) return absl::OkStatus();
  return InFile(request.importance->paths()[0],
                Invalid("for --all, the importance must be a safetensors or "
                        "GGUF file that names the tensors to pack"));
}

// Returns what the tensor became.
absl::StatusOr<std::string> AddPacked(const Step& step,
                                      const WeightFormat& format,
                                      const Request& request,
                                      ModelWriter& writer, Context& context) {
  const Tensor& tensor = step.tensor;
  std::vector<DenseWeights> matrices;
  std::vector<absl::string_view> pieces;
  for (int64_t e = 0; e < (step.is_experts ? tensor.shape[0] : 1); ++e) {
    NARROWMM_ASSIGN_OR_RETURN(
        const Layer layer,
        internal::InTensor(
            tensor.name,
            Layer::Of(tensor, step.is_experts ? std::optional(e) : std::nullopt,
                      step.transposed, request)));
    absl::StatusOr<DenseWeights> weights =
        layer.As(format, request.f32_activations, context);
    if (absl::IsInvalidArgument(weights.status())) {
      return Invalid(
          step.is_experts ? absl::StrCat("expert ", e, " of ") : "",
          weights.status().message(),
          tensor.layer != nullptr ? "" : "; --keep would leave it as it is");
    }
    NARROWMM_ASSIGN_OR_RETURN(matrices.emplace_back(), std::move(weights));
    pieces.push_back(matrices.back().bytes());
    // If one expert needs f32, all get it.
    if (matrices.back().format().name != matrices[0].format().name) {
      matrices.clear();
      return AddPacked(step, {"f32"}, request, writer, context);
    }
  }
  NARROWMM_RETURN_IF_ERROR(writer.Add(pieces));
  return absl::StrCat(
      Describe(matrices[0].format()), step.transposed ? ", transposed" : "",
      TakesImportance(step, request) ? ", with importance" : "");
}

}  // namespace

absl::Status PackAll(const Request& request, const WeightFile& file,
                     Context& context) {
  NARROWMM_RETURN_IF_ERROR(file.model.completeness());
  NARROWMM_ASSIGN_OR_RETURN(const std::vector<Step> steps,
                            PlanPacking(request, file.tensors));
  NARROWMM_RETURN_IF_ERROR(CheckImportance(request, file, steps));
  std::vector<Tensor> listed(steps.size());
  std::transform(steps.begin(), steps.end(), listed.begin(), Listing);
  ModelWriter writer;
  NARROWMM_RETURN_IF_ERROR(writer.Start(request.output, std::move(listed)));

  size_t done = 0;
  size_t packed = 0;
  for (const size_t index : writer.order()) {
    const Step& step = steps[index];
    const Tensor& tensor = step.tensor;
    std::string result = "kept";
    if (step.format.has_value()) {
      NARROWMM_ASSIGN_OR_RETURN(
          result, AddPacked(step, *step.format, request, writer, context));
      ++packed;
    } else {
      NARROWMM_RETURN_IF_ERROR(writer.Add({tensor.data}));
    }
    // Otherwise the pages that were read would add up to the whole model.
    internal::DropFilePages(tensor.data.data(), tensor.data.size());
    if (!step.reason.empty()) absl::StrAppend(&result, " (", step.reason, ")");
    absl::FPrintF(stderr, "[%d/%d] %s, %s: %s\n", ++done, steps.size(),
                  Quoted(tensor.name), ShapeText(tensor.shape), result);
  }
  NARROWMM_RETURN_IF_ERROR(writer.Finish());
  absl::FPrintF(
      stderr, "Wrote %s: %.1f MB, with %d tensors packed and %d kept\n",
      Quoted(request.output), static_cast<double>(writer.size()) / 1e6, packed,
      done - packed);
  return absl::OkStatus();
}

}  // namespace narrowmm::cli
