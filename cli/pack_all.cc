// pack --all: a whole model into one file.

#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/cli/findings.h"
#include "narrowmm/cli/load.h"
#include "narrowmm/formats/model_writer.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::cli {
namespace {

using internal::InFile;
using internal::Invalid;
using internal::ModelWriter;
using internal::Quoted;

bool Matches(const std::string& pattern, const Tensor& tensor) {
  return pattern == tensor.name ||
         fnmatch(pattern.c_str(), tensor.name.c_str(), 0) == 0;
}

// A convolution has three dimensions too, but mostly a short kernel for its
// last.
bool IsExperts(const Tensor& tensor, bool transposed) {
  if (tensor.shape.size() != 3 || tensor.column_major ||
      absl::StrContains(tensor.name, "conv")) {
    return false;
  }
  return tensor.shape[transposed ? 2 : 1] > 1 &&
         tensor.shape[transposed ? 1 : 2] % 32 == 0;
}

// Such as the biases of all the experts, or the scales of another tensor's
// codes.
bool IsVectors(const Tensor& tensor) {
  constexpr const char* kEndings[] = {"bias",   "biases",    "scale",
                                      "scales", "scale_inv", "zeros"};
  return std::any_of(
      std::begin(kEndings), std::end(kEndings),
      [&](const char* ending) { return absl::EndsWith(tensor.name, ending); });
}

bool ShouldPack(const Tensor& tensor, const Request& request) {
  const bool is_matrix = IsExperts(tensor, request.transposed)
                             ? !tensor.data.empty()
                             : tensor.rows() > 1 && tensor.cols() > 1;
  return is_matrix && !IsVectors(tensor) && DenseWeights::CanImport(tensor) &&
         tensor.type != kPackedType &&
         std::none_of(request.keep.begin(), request.keep.end(),
                      [&](const std::string& pattern) {
                        return Matches(pattern, tensor);
                      });
}

// How the output will list it.
Tensor AsPacked(const Tensor& tensor, bool transposed) {
  Tensor packed = {tensor.name, kPackedType, tensor.shape, false, {}};
  if (!IsExperts(tensor, transposed)) {
    packed.shape = {tensor.rows(), tensor.cols()};
  }
  if (transposed) {
    std::iter_swap(packed.shape.end() - 2, packed.shape.end() - 1);
  }
  return packed;
}

// A flag that would do nothing is more likely a slip.
absl::Status CheckFlags(const Request& request, const WeightFile& file) {
  const auto any_tensor = [&](const auto& test) {
    return std::any_of(file.tensors.begin(), file.tensors.end(), test);
  };
  for (const std::string& pattern : request.keep) {
    if (!any_tensor(
            [&](const Tensor& tensor) { return Matches(pattern, tensor); })) {
      return Invalid("--keep ", Quoted(pattern),
                     " matches no tensor; a pattern covers the whole name, as "
                     "\"*embed*\" does");
    }
  }
  if (!request.importance.has_value()) return absl::OkStatus();
  const bool fits =
      request.importance->Find("").ok()
          ? file.Matrices().size() == 1
          : any_tensor([&](const Tensor& tensor) {
              return ShouldPack(tensor, request) &&
                     FindImportance(request, tensor.name) != nullptr;
            });
  if (fits) return absl::OkStatus();
  return InFile(request.importance->paths()[0],
                Invalid("for --all, the importance must be a safetensors or "
                        "GGUF file that names the tensors to pack"));
}

// Returns what the tensor became.
absl::StatusOr<std::string> AddPacked(const Tensor& tensor,
                                      const Request& request,
                                      ModelWriter& writer, Context& context) {
  const bool is_experts = IsExperts(tensor, request.transposed);
  std::vector<DenseWeights> matrices;
  std::vector<absl::string_view> pieces;
  for (int64_t e = 0; e < (is_experts ? tensor.shape[0] : 1); ++e) {
    NARROWMM_ASSIGN_OR_RETURN(
        const Layer layer,
        internal::InTensor(
            tensor.name,
            Layer::Of(tensor, is_experts ? std::optional(e) : std::nullopt,
                      request)));
    absl::StatusOr<DenseWeights> weights = layer.As(request.kind, context);
    if (absl::IsInvalidArgument(weights.status())) {
      return Invalid(is_experts ? absl::StrCat("expert ", e, " of ") : "",
                     weights.status().message(),
                     "; --keep would leave it as it is");
    }
    NARROWMM_ASSIGN_OR_RETURN(matrices.emplace_back(), std::move(weights));
    pieces.push_back(matrices.back().bytes());
  }
  NARROWMM_RETURN_IF_ERROR(writer.Add(pieces));
  const bool has_importance = FindImportance(request, tensor.name) != nullptr;
  return Describe(KindOf(matrices[0])) +
         (has_importance ? ", with importance" : "");
}

// Otherwise the pages that were read would add up to the whole model.
void DropMappedPages(absl::string_view bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  if (!bytes.empty()) {
    madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(),
            MADV_DONTNEED);
  }
}

}  // namespace

absl::Status PackAll(const Request& request, const WeightFile& file,
                     Context& context) {
  NARROWMM_RETURN_IF_ERROR(file.model.completeness());
  NARROWMM_RETURN_IF_ERROR(CheckFlags(request, file));
  std::vector<Tensor> listed = file.tensors;
  for (Tensor& tensor : listed) {
    if (ShouldPack(tensor, request)) {
      tensor = AsPacked(tensor, request.transposed);
    }
  }
  ModelWriter writer;
  NARROWMM_RETURN_IF_ERROR(writer.Start(request.output, std::move(listed)));

  size_t done = 0;
  size_t packed = 0;
  for (const size_t index : writer.order()) {
    const Tensor& tensor = file.tensors[index];
    std::string result = "kept";
    if (ShouldPack(tensor, request)) {
      NARROWMM_ASSIGN_OR_RETURN(result,
                                AddPacked(tensor, request, writer, context));
      ++packed;
    } else {
      NARROWMM_RETURN_IF_ERROR(writer.Add({tensor.data}));
    }
    DropMappedPages(tensor.data);
    absl::FPrintF(stderr, "[%d/%d] %s, %s: %s\n", ++done, file.tensors.size(),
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
