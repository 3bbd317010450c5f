#include "narrowmm/cli/load.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/dense_import.h"
#include "narrowmm/formats/where.h"

namespace narrowmm::cli {
namespace {

using internal::InFile;

// The weights that the tensor holds, as they are: packed, or imported.
absl::StatusOr<DenseWeights> StoredWeights(const Tensor& tensor,
                                           const ImportOptions& options,
                                           Context& context) {
  return tensor.type == kPackedType
             ? internal::ViewPacked(tensor, options)
             : DenseWeights::ImportWith(tensor, options, &context);
}

// The tensor's values where they lie, if they are Ts that can be read there.
template <typename T>
std::optional<MatrixView<const T>> ViewAs(const char* type,
                                          const Tensor& tensor) {
  if (tensor.type != type || tensor.column_major ||
      reinterpret_cast<uintptr_t>(tensor.data.data()) % sizeof(T) != 0) {
    return std::nullopt;
  }
  return MatrixView<const T>(reinterpret_cast<const T*>(tensor.data.data()),
                             tensor.rows(), tensor.cols());
}

// An error names the tensor, unless it has no name, as in an npy file.
absl::StatusOr<DenseWeights> Naming(const Tensor& tensor,
                                    absl::StatusOr<DenseWeights> weights) {
  if (tensor.name.empty()) return weights;
  return internal::InTensor(tensor.name, std::move(weights));
}

absl::StatusOr<DenseWeights> PackTensor(const Tensor& tensor,
                                        const WeightFormat& format,
                                        const PackOptions& options,
                                        Context& context) {
  const auto pack = [&](auto values) {
    return Naming(tensor,
                  DenseWeights::Pack(values, format, options, &context));
  };
  if (const auto values = ViewAs<float>("F32", tensor)) return pack(*values);
  if (const auto values = ViewAs<Float16>("F16", tensor)) return pack(*values);
  if (const auto values = ViewAs<BFloat16>("BF16", tensor)) {
    return pack(*values);
  }
  NARROWMM_ASSIGN_OR_RETURN(const Floats copy, ReadFloats(tensor, context));
  return pack(copy.view());
}

// A row of `all` serves one expert, or its only row every one.
absl::StatusOr<std::vector<float>> ReadImportance(const Tensor& all,
                                                  int64_t expert,
                                                  int64_t experts,
                                                  int64_t cols) {
  const int64_t count = all.rows() * all.cols();
  if (count != cols && (all.cols() != cols || all.rows() != experts)) {
    return Invalid("the importance is ", absl::StrJoin(all.shape, "x"),
                   ", but the weights have ", cols, " input columns");
  }
  std::vector<float> values(count);
  NARROWMM_RETURN_IF_ERROR(
      ToFloats(all, {values.data(), all.rows(), all.cols()}));
  const auto first = values.begin() + (count == cols ? 0 : expert * cols);
  return std::vector<float>(first, first + cols);
}

}  // namespace

bool TakesImportance(const WeightFormat& format) {
  const absl::StatusOr<FormatTraits> traits = TraitsOf(format);
  return traits.ok() && traits->takes_importance;
}

bool HasReadableScale(const Tensor& tensor) {
  const absl::StatusOr<Tensor> first = ExpertOf(tensor, 0);
  return ScaleOf(first.ok() ? *first : tensor).ok();
}

const Tensor* FindImportance(const Request& request, const std::string& name) {
  if (!request.importance.has_value()) return nullptr;
  // The second is llama.cpp's name, and the last that of an npy file's tensor.
  for (const std::string& key : {name, name + ".in_sum2", std::string()}) {
    const absl::StatusOr<const Tensor*> found = request.importance->Find(key);
    if (found.ok()) return *found;
  }
  return nullptr;
}

absl::StatusOr<Layer> Layer::Of(const Tensor& whole,
                                std::optional<int64_t> expert, bool transposed,
                                const Request& request) {
  Layer layer = {whole, transposed, expert};
  if (expert.has_value()) {
    NARROWMM_ASSIGN_OR_RETURN(layer.tensor, ExpertOf(whole, *expert));
  }
  layer.transposed |=
      whole.order == WeightOrder::kKByN && layer.tensor.shape.size() == 2;
  layer.tensor.order = WeightOrder::kNByK;
  if (!request.importance.has_value()) return layer;
  if (const Tensor* const importance = FindImportance(request, whole.name)) {
    NARROWMM_ASSIGN_OR_RETURN(
        layer.importance,
        InFile(request.importance->paths()[0],
               ReadImportance(*importance, expert.value_or(0),
                              expert.has_value() ? whole.shape[0] : 1,
                              layer.cols())));
  }
  return layer;
}

absl::StatusOr<DenseWeights> Layer::As(const WeightFormat& format,
                                       bool f32_activations,
                                       Context& context) const {
  ImportOptions options;
  options.f32_activations = f32_activations;
  if (format.name.empty()) {
    if (!transposed || !DenseWeights::CanImport(tensor)) {
      return StoredWeights(tensor, options, context);
    }
    if (!IsQuantized(tensor)) {
      return Naming(tensor,
                    internal::ImportTransposed(tensor, options, &context));
    }
    return Invalid("tensor ", Quoted(tensor.name),
                   " is quantized along its rows, so --transposed must "
                   "quantize it anew, and needs --as");
  }
  PackOptions packing = {transposed ? WeightOrder::kKByN : WeightOrder::kNByK};
  if (TakesImportance(format)) packing.importance = importance;
  // The scale goes into the header, where it costs no precision. Packed weights
  // unpack with theirs.
  const bool is_packed = tensor.type == kPackedType;
  Tensor values = tensor;
  if (!is_packed) values.scale = nullptr;

  NARROWMM_ASSIGN_OR_RETURN(DenseWeights packed,
                            PackTensor(values, format, packing, context));
  return internal::Modified(std::move(packed), is_packed ? Tensor() : tensor,
                            options);
}

absl::StatusOr<Layer> ChosenLayer(const Request& request,
                                  const WeightFile& file) {
  NARROWMM_ASSIGN_OR_RETURN(const Tensor* const tensor,
                            file.Find(request.tensor));
  if (request.importance.has_value() &&
      FindImportance(request, tensor->name) == nullptr) {
    return InFile(
        request.importance->paths()[0],
        Invalid("there is no importance for tensor ", Quoted(tensor->name)));
  }
  if (request.importance.has_value() && request.format.name.empty() &&
      IsQuantized(*tensor)) {
    return Invalid("for a quantized tensor, --importance needs --as");
  }
  return Layer::Of(*tensor, request.expert, request.transposed, request);
}

absl::StatusOr<Floats> ReadFloats(const Tensor& tensor, Context& context) {
  if (IsQuantized(tensor)) {
    NARROWMM_ASSIGN_OR_RETURN(const DenseWeights stored,
                              StoredWeights(tensor, {}, context));
    NARROWMM_ASSIGN_OR_RETURN(Floats values,
                              Floats::Allocate(stored.rows(), stored.cols()));
    NARROWMM_RETURN_IF_ERROR(stored.Unpack(values.view()));
    return values;
  }
  NARROWMM_ASSIGN_OR_RETURN(Floats values,
                            Floats::Allocate(tensor.rows(), tensor.cols()));
  NARROWMM_RETURN_IF_ERROR(ToFloats(tensor, values.view()));
  return values;
}

}  // namespace narrowmm::cli
